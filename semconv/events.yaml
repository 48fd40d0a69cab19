groups:
  - id: event.cpt.verdict
    type: event
    name: cpt.verdict
    stability: development
    brief: "A verdict on an attempt. Trace sampling does not drop it."
    attributes:
      - ref: cpt.outcome
        requirement_level: required
      - ref: cpt.task.id
        requirement_level:
          conditionally_required: Unless the record's span is inside the task's.
      - ref: cpt.graded_by
      - ref: cpt.task.type
        requirement_level: opt_in
      - ref: cpt.config
        requirement_level: opt_in
      - ref: cpt.run.id
        requirement_level: opt_in
      - ref: cpt.repeat
        requirement_level: opt_in
      - ref: cpt.attempt
        requirement_level: opt_in
      - ref: cpt.attempt.opens
        requirement_level: opt_in
      - ref: cpt.acceptance_level
        requirement_level: opt_in
      - ref: cpt.quality
        requirement_level: opt_in
      - ref: cpt.review.minutes
        requirement_level: opt_in
      - ref: cpt.value
        requirement_level: opt_in
