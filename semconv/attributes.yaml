groups:
  - id: registry.cpt.labels
    type: attribute_group
    display_name: Labels
    brief: "A label is read from the span, else from its nearest ancestor, else from the resource."
    attributes:
      - id: cpt.task.id
        type: string
        stability: development
        brief: "The unit of work, such as a ticket or an eval case. Falls back to `test.case.name`."
        examples: ["ticket-1"]
      - id: cpt.task.type
        type: string
        stability: development
        brief: "The stratum; figures are never pooled across types. Default `default`."
        examples: ["support"]
      - id: cpt.config
        type: string
        stability: development
        brief: "What is being compared: a model, prompt, harness or release. Default `default`."
        examples: ["sonnet-v2"]
      - id: cpt.run.id
        type: string
        stability: development
        brief: "The eval run."
        examples: ["nightly-42"]
      - id: cpt.repeat
        type: string
        stability: development
        brief: "An independent repetition of the task. An integer is read as its text."
        examples: ["1"]
      - id: cpt.attempt
        type: int
        stability: development
        brief: "A retry within a repeat. Without it, a verdict or a gap of 24 hours closes the attempt."
        examples: [2]
      - id: cpt.role
        type:
          members:
            - {id: agent, value: agent, stability: development, brief: "The work itself."}
            - {id: judge, value: judge, stability: development, brief: "Grading."}
            - {id: simulator, value: simulator, stability: development, brief: "A simulated user or environment."}
        stability: development
        brief: "Whose spend this is. Only the agent's counts in CPT. Default `agent`."
      - id: cpt.stage
        type: string
        stability: development
        brief: "The pipeline stage."
        examples: ["plan"]
      - id: cpt.harness.version
        type: string
        stability: development
        brief: "The harness, for the disclosure checklist and to notice an unfair comparison."
        examples: ["1.4.0"]
      - id: cpt.prompt.version
        type: string
        stability: development
        brief: "The prompt's version, for the same. Never its text."
        examples: ["v7"]
      - id: cpt.verifier
        type: string
        stability: development
        brief: "The name of the check that gives verdicts, for the same."
        examples: ["unit-tests"]
      - id: cpt.control
        type: boolean
        stability: development
        brief: "True on a control task that does no work. It measures the context tax and stays out of CPT."
      - id: cpt.condition
        type:
          members:
            - {id: cold, value: cold, stability: development, brief: "Empty cache."}
            - {id: warm, value: warm, stability: development, brief: "Primed cache."}
            - {id: continued, value: continued, stability: development, brief: "An earlier session goes on."}
            - {id: fanout, value: fanout, stability: development, brief: "Sub-agents share the work."}
        stability: development
        brief: "The state in which the attempt ran."
      - id: cpt.retry.reason
        type: string
        stability: development
        brief: "Why the attempt was repeated."
        examples: ["timeout"]
      - id: cpt.billing
        type:
          members:
            - {id: subscription, value: subscription, stability: development, brief: "A flat-rate plan."}
        stability: development
        brief: "Marks spend as a list-price equivalent, which `reconcile` leaves out."
      - id: cpt.dim
        type: template[string]
        stability: development
        brief: "Any showback dimension: team, customer, feature."
        examples: ["payments"]

  - id: registry.cpt.verdict
    type: attribute_group
    display_name: Verdicts
    brief: "On a span, a span event or a log record. The others go beside `cpt.outcome`, which is not inherited."
    attributes:
      - id: cpt.outcome
        type:
          members:
            - {id: pass, value: pass, stability: development, brief: "Solved."}
            - {id: fail, value: fail, stability: development, brief: "Not solved."}
            - {id: unverified, value: unverified, stability: development, brief: "Not checked."}
        stability: development
        brief: "Whether the task was solved. Falls back to `test.case.result.status`."
      - id: cpt.graded_by
        type:
          members:
            - {id: human, value: human, stability: development, brief: "A person."}
            - {id: verifier, value: verifier, stability: development, brief: "A deterministic check."}
            - {id: judge, value: judge, stability: development, brief: "A model."}
            - {id: self, value: self, stability: development, brief: "The agent itself."}
        stability: development
        brief: "Who says so, highest rank first; the latest of a rank wins, and `self` never counts. Default `judge` in the judge role, else `verifier`."
      - id: cpt.acceptance_level
        type: int
        stability: development
        brief: "How far the work got: 1 technical, 2 review, 3 production."
        examples: [2]
      - id: cpt.quality
        type: double
        stability: development
        brief: "The quality of the work, from 0 to 1."
        examples: [0.8]
      - id: cpt.review.minutes
        type: double
        stability: development
        brief: "Human time spent on the attempt, charged at the configured rate."
        examples: [4.5]
      - id: cpt.value
        type: double
        stability: development
        brief: "What solving the task is worth, in USD."
        examples: [12.0]

  - id: registry.cpt.span
    type: attribute_group
    display_name: Attempts and costs
    brief: "These describe the span that carries them, and are not inherited."
    attributes:
      - id: cpt.attempt.opens
        type: boolean
        stability: development
        brief: "The agent worked on the task here. It makes an attempt even with no model call, and tells two tasks in one trace apart. On a verdict's log record: the attempt is in this record's trace."
      - id: cpt.attempt.whole
        type: boolean
        stability: development
        brief: "This trace is exactly one attempt, and never merges with the agent's work in another."
      - id: cpt.cost.amount
        type: double
        stability: development
        brief: "A cost that is not tokens, in USD."
        examples: [0.02]
      - id: cpt.cost.kind
        type:
          members:
            - {id: tool, value: tool, stability: development, brief: "A paid tool."}
            - {id: compute, value: compute, stability: development, brief: "Machines and sandboxes."}
            - {id: review, value: review, stability: development, brief: "People."}
            - {id: other, value: other, stability: development, brief: "Anything else."}
        stability: development
        brief: "What that cost was for."
      - id: cpt.usage.cache_write_1h.input_tokens
        type: int
        stability: development
        brief: "The part of the call's cache writes that lives for an hour."
        examples: [2048]
      - id: cpt.usage.requests
        type: int
        stability: development
        brief: "The span's usage is the sum of this many requests; 0 when their number is unknown."
        examples: [12]

  - id: registry.cpt.published
    type: attribute_group
    display_name: On published metrics
    brief: "otel-cpt writes these and never reads them."
    attributes:
      - id: cpt.window
        type: string
        stability: development
        brief: "The trailing window that a figure covers."
        examples: ["24h"]
      - id: cpt.alert.id
        type: string
        stability: development
        brief: "The alert's id, as `otel-cpt alerts` lists it."
        examples: ["3f9a1c2e"]
      - id: cpt.alert.kind
        type: string
        stability: development
        brief: "The rule that raised the alert."
        examples: ["cpt"]
      - id: cpt.alert.severity
        type: string
        stability: development
        brief: "How urgent the alert is."
        examples: ["warning"]
      - id: cpt.alert.state
        type: string
        stability: development
        brief: "Whether the alert is pending or firing."
        examples: ["firing"]
      - id: cpt.alert.largest_part
        type: string
        stability: development
        brief: "The largest part of the change in CPT."
        examples: ["success_rate"]
      - id: cpt.hook
        type: string
        stability: development
        brief: "The hook's name."
        examples: ["on-call"]
      - id: cpt.signal
        type: string
        stability: development
        brief: "The OTLP signal: traces, metrics or logs."
        examples: ["traces"]
      - id: cpt.refusal.reason
        type: string
        stability: development
        brief: "Why a request was refused."
        examples: ["too_large"]
      - id: cpt.job
        type: string
        stability: development
        brief: "The name of a job that `serve` runs on a schedule."
        examples: ["alerts"]
