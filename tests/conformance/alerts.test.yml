rule_files:
  - ../../docs/alerts.yml
evaluation_interval: 10m

tests:
  - interval: 10m
    input_series:
      # All full from the start, until a delta comes after 80 minutes.
      - series: ctxscope_full_streak_seconds{instance="new",goal="g",agent="stuck"}
        values: 0+600x7 0 0
      - series: ctxscope_last_response_age_seconds{instance="new",goal="g",agent="stuck"}
        values: 30+0x9
      # Stopped long ago, in the middle of a streak.
      - series: ctxscope_full_streak_seconds{instance="new",goal="g",agent="idle"}
        values: 9000+0x9
      - series: ctxscope_last_response_age_seconds{instance="new",goal="g",agent="idle"}
        values: 7200+600x9
      - series: ctxscope_native_delivery{instance="new"}
        values: 1+0x9
      # A LoopX without deltas.
      - series: ctxscope_full_streak_seconds{instance="old",goal="g",agent="busy"}
        values: 9000+600x9
      - series: ctxscope_last_response_age_seconds{instance="old",goal="g",agent="busy"}
        values: 30+0x9
      - series: ctxscope_native_delivery{instance="old"}
        values: 0+0x9
    alert_rule_test:
      - eval_time: 50m
        alertname: AllFullForAnHour
      - eval_time: 60m
        alertname: AllFullForAnHour
        exp_alerts:
          - exp_labels: { severity: warning, instance: new, goal: g, agent: stuck }
            exp_annotations:
              summary: stuck on g has had no delta for an hour
              description: Run `ctxscope doctor` on new for the cause and the fix.
      - eval_time: 80m
        alertname: AllFullForAnHour
