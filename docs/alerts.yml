# An example rule for the output of `ctxscope metrics`. See sharing.md.
groups:
  - name: ctxscope
    rules:
      - alert: AllFullForAnHour
        # An idle agent is no fault, and neither is a LoopX that has no deltas.
        expr: |
          ctxscope_full_streak_seconds >= 3600
            and ctxscope_last_response_age_seconds < 3600
            and on (instance) ctxscope_native_delivery == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.agent }} on {{ $labels.goal }} has had no delta for an hour"
          description: "Run `ctxscope doctor` on {{ $labels.instance }} for the cause and the fix."
