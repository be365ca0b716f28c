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

  - interval: 10m
    input_series:
      - series: ctxscope_agent_stuck{instance="i",goal="g",agent="stuck",cause="turn_unsettled"}
        values: 1+0x5 stale
      # Settled by its own next heartbeat.
      - series: ctxscope_agent_stuck{instance="i",goal="g",agent="brief",cause="turn_unsettled"}
        values: 1 1 stale
      - series: ctxscope_unreadable_places{instance="i"}
        values: 0 2 2 0
    alert_rule_test:
      - eval_time: 10m
        alertname: AgentStuck
      - eval_time: 30m
        alertname: AgentStuck
        exp_alerts:
          - exp_labels: { severity: critical, instance: i, goal: g, agent: stuck, cause: turn_unsettled }
            exp_annotations:
              summary: "stuck on g needs a hand: turn_unsettled"
              description: Run `ctxscope doctor` on i for the turn and the way out.
      - eval_time: 60m
        alertname: AgentStuck
      - eval_time: 20m
        alertname: CannotReadAgentState
        exp_alerts:
          - exp_labels: { severity: warning, instance: i }
            exp_annotations:
              summary: ctxscope cannot read everything on i
              description: Run `ctxscope doctor` on i for the paths.
      - eval_time: 30m
        alertname: CannotReadAgentState
