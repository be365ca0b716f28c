# Example rules for the output of `ctxscope metrics`. See setup.md.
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
      - alert: AgentStuck
        expr: ctxscope_agent_stuck == 1
        # The agent's next heartbeat may settle the turn by itself.
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.agent }} on {{ $labels.goal }} needs a hand: {{ $labels.cause }}"
          description: "Run `ctxscope doctor` on {{ $labels.instance }} for the turn and the way out."
      - alert: CannotReadAgentState
        # What cannot be read raises no other alert.
        expr: ctxscope_unreadable_places > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "ctxscope cannot read everything on {{ $labels.instance }}"
          description: "Run `ctxscope doctor` on {{ $labels.instance }} for the paths."
