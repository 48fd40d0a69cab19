groups:
  - id: metric.cpt.cost_per_solved_task_usd
    type: metric
    metric_name: cpt.cost_per_solved_task_usd
    stability: development
    brief: "Cost per solved task."
    instrument: gauge
    unit: "{USD}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.cost_per_solved_task_p90_usd
    type: metric
    metric_name: cpt.cost_per_solved_task_p90_usd
    stability: development
    brief: "P90 cost per solved task."
    instrument: gauge
    unit: "{USD}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.cost_per_solved_task_floor_usd
    type: metric
    metric_name: cpt.cost_per_solved_task_floor_usd
    stability: development
    brief: "All known spend over all passes."
    instrument: gauge
    unit: "{USD}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.attempt_cost_p90_usd
    type: metric
    metric_name: cpt.attempt_cost_p90_usd
    stability: development
    brief: "P90 cost of a costed attempt."
    instrument: gauge
    unit: "{USD}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.success_ratio
    type: metric
    metric_name: cpt.success_ratio
    stability: development
    brief: "Passes over attempts, unverified ones included."
    instrument: gauge
    unit: "1"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.attempts
    type: metric
    metric_name: cpt.attempts
    stability: development
    brief: "Attempts started in the window."
    instrument: gauge
    unit: "{attempt}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window
      - ref: cpt.outcome

  - id: metric.cpt.uncosted_attempts
    type: metric
    metric_name: cpt.uncosted_attempts
    stability: development
    brief: "Attempts whose cost is not fully known."
    instrument: gauge
    unit: "{attempt}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.provisional_attempts
    type: metric
    metric_name: cpt.provisional_attempts
    stability: development
    brief: "Unverified attempts whose verdict may yet come."
    instrument: gauge
    unit: "{attempt}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.costed_cost_usd
    type: metric
    metric_name: cpt.costed_cost_usd
    stability: development
    brief: "The numerator of CPT."
    instrument: gauge
    unit: "{USD}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.costed_passed
    type: metric
    metric_name: cpt.costed_passed
    stability: development
    brief: "The denominator of CPT."
    instrument: gauge
    unit: "{attempt}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window

  - id: metric.cpt.spend_usd
    type: metric
    metric_name: cpt.spend_usd
    stability: development
    brief: "Known spend on the window's attempts."
    instrument: gauge
    unit: "{USD}"
    attributes:
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.window
      - ref: cpt.role

  - id: metric.cpt.strata_omitted
    type: metric
    metric_name: cpt.strata_omitted
    stability: development
    brief: "Strata left out by max_strata."
    instrument: gauge
    unit: "{stratum}"
    attributes:
      - ref: cpt.window

  - id: metric.cpt.figures.age_seconds
    type: metric
    metric_name: cpt.figures.age_seconds
    stability: development
    brief: "How long ago the figures were computed."
    instrument: gauge
    unit: "s"

  - id: metric.cpt.alerts
    type: metric
    metric_name: cpt.alerts
    stability: development
    brief: "Alerts that are pending or firing."
    instrument: gauge
    unit: "{alert}"
    attributes:
      - ref: cpt.alert.state

  - id: metric.cpt.alert.firing
    type: metric
    metric_name: cpt.alert.firing
    stability: development
    brief: "1 while an alert fires, then 0 for a day."
    instrument: gauge
    unit: "{alert}"
    attributes:
      - ref: cpt.alert.id
      - ref: cpt.alert.kind
      - ref: cpt.alert.severity
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name

  - id: metric.cpt.alert.extra_usd_per_day
    type: metric
    metric_name: cpt.alert.extra_usd_per_day
    stability: development
    brief: "What a firing alert costs a day."
    instrument: gauge
    unit: "{USD}"
    attributes:
      - ref: cpt.alert.id
      - ref: cpt.alert.kind
      - ref: cpt.alert.severity
      - ref: cpt.task.type
      - ref: cpt.config
      - ref: deployment.environment.name
      - ref: cpt.alert.largest_part

  - id: metric.cpt.outbox.messages
    type: metric
    metric_name: cpt.outbox.messages
    stability: development
    brief: "Messages that a hook has yet to accept."
    instrument: gauge
    unit: "{message}"
    attributes:
      - ref: cpt.hook

  - id: metric.cpt.outbox.oldest_age_seconds
    type: metric
    metric_name: cpt.outbox.oldest_age_seconds
    stability: development
    brief: "The longest wait of a message."
    instrument: gauge
    unit: "s"
    attributes:
      - ref: cpt.hook

  - id: metric.cpt.receiver.accepted
    type: metric
    metric_name: cpt.receiver.accepted
    stability: development
    brief: "Records acknowledged."
    instrument: counter
    unit: "{record}"
    attributes:
      - ref: cpt.signal

  - id: metric.cpt.receiver.rejected
    type: metric
    metric_name: cpt.receiver.rejected
    stability: development
    brief: "Single bad records."
    instrument: counter
    unit: "{record}"
    attributes:
      - ref: cpt.signal

  - id: metric.cpt.receiver.refused
    type: metric
    metric_name: cpt.receiver.refused
    stability: development
    brief: "Whole requests refused."
    instrument: counter
    unit: "{request}"
    attributes:
      - ref: cpt.refusal.reason

  - id: metric.cpt.receiver.queued_bytes
    type: metric
    metric_name: cpt.receiver.queued_bytes
    stability: development
    brief: "Received and not yet acknowledged."
    instrument: gauge
    unit: "By"

  - id: metric.cpt.store.writable
    type: metric
    metric_name: cpt.store.writable
    stability: development
    brief: "1 while writes to the store work, else 0."
    instrument: gauge
    unit: "{store}"

  - id: metric.cpt.store.readable
    type: metric
    metric_name: cpt.store.readable
    stability: development
    brief: "1 while reads from the store work, else 0."
    instrument: gauge
    unit: "{store}"

  - id: metric.cpt.job.failing
    type: metric
    metric_name: cpt.job.failing
    stability: development
    brief: "1 for a scheduled job whose last run failed."
    instrument: gauge
    unit: "{job}"
    attributes:
      - ref: cpt.job
