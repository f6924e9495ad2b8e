# Hands a workflow's activity straight back to its worker, which saves two state transitions an attempt.
system.enableActivityEagerExecution:
  - value: true
