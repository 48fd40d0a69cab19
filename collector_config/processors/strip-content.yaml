# The settings of a `transform` processor that keeps only what otel-cpt reads, for traces and logs.
# Leave metrics out of it: without their attributes, separate series would be taken for one.
error_mode: ignore # `propagate` would drop the whole batch.
trace_statements:
  - context: span
    statements:
      # These three hold usage at the end of a string that also holds the completion.
      - set(span.cache["output.value"], span.attributes["output.value"])
        where IsString(span.attributes["output.value"])
        and (span.attributes["openinference.span.kind"] == "LLM" or span.attributes["openinference.span.kind"] == nil)
      - set(span.cache["gcp.vertex.agent.llm_response"], span.attributes["gcp.vertex.agent.llm_response"])
        where IsString(span.attributes["gcp.vertex.agent.llm_response"])
      - set(span.cache["ai.response.providerMetadata"], span.attributes["ai.response.providerMetadata"])
        where IsString(span.attributes["ai.response.providerMetadata"])
      # otel-cpt reads their last 4 KiB, and the pattern below is slow on long text.
      - set(span.cache["output.value"],
        Substring(span.cache["output.value"], Len(span.cache["output.value"]) - 4096, 4096, true))
        where span.cache["output.value"] != nil and Len(span.cache["output.value"]) > 4096
      - set(span.cache["gcp.vertex.agent.llm_response"],
        Substring(span.cache["gcp.vertex.agent.llm_response"], Len(span.cache["gcp.vertex.agent.llm_response"]) - 4096, 4096, true))
        where span.cache["gcp.vertex.agent.llm_response"] != nil and Len(span.cache["gcp.vertex.agent.llm_response"]) > 4096
      - set(span.cache["ai.response.providerMetadata"],
        Substring(span.cache["ai.response.providerMetadata"], Len(span.cache["ai.response.providerMetadata"]) - 4096, 4096, true))
        where span.cache["ai.response.providerMetadata"] != nil and Len(span.cache["ai.response.providerMetadata"]) > 4096
      # Each is reduced to its counts and billing modes, in their order, which is all that otel-cpt needs.
      # A count keeps the character after it, which shows that it was not cut short.
      - "replace_all_patterns(span.cache, \"value\", \"(?s).*?(\
        \\\"(?:usage|usage_metadata|[a-z]{1,16}_tokens?_details)\\\":\
        |\\\"[a-zA-Z0-9_]{1,40}(?:_tokens|Tokens|_token_count|_requests)\\\": ?(?:null|[0-9]{1,15}[^a-zA-Z0-9_])\
        |\\\"(?:service_tier|serviceTier|speed|inference_geo)\\\": ?(?:null|\\\"[a-zA-Z0-9_.-]{1,32}\\\")\
        )|.+\", \"$$1\")"

      # Add the attributes that your otel-cpt.toml names as labels, or that your own dialects read.
      # The path has no prefix, so that events and logs can share the statement.
      - &keep "keep_matching_keys(attributes, \"^(\
        cpt[.].+|test.case.name|test.case.result.status|deployment.environment(.name)?|service.name\
        |session.id|conversation.id|event.name|event.kind|error.type|server.address|log.record.uid\
        |gen_ai.(operation.name|provider.name|system|conversation.id|agent.name|tool.name|is_streaming)\
        |gen_ai.request.(model|stream|reasoning.level|reasoning_effort)|gen_ai.response.(id|model)\
        |gen_ai.evaluation.(name|score.label|score.value)|gen_ai.token.(type|modality)\
        |(gen_ai|ai|llm|anthropic|codex).usage[.].+|llm.token_count[.].+|[a-z0-9_]+_(tokens|token_count)\
        |([a-z_.]+[.])?(service_tier|speed|inference_geo|effort|[a-z_]*reasoning_effort)\
        |cost_usd|gen_ai.(usage.cost|cost.total_cost)|(litellm|llm).cost.total|operation.cost\
        |model|model_name|request_id|aws.request_id|agent.name|agent_name|tool.name|openinference.span.kind\
        |llm.(provider|system|is_streaming|request.type)|(llm|llm.request|llm.response|embedding).model_name\
        |litellm.provider.model|metadata.usage_object|llm.(anthropic|openai).(model|usage)\
        |ai.(operationId|model.id|model.provider|response.id|response.model|toolCall.name)\
        )$$\")"
      - merge_maps(span.attributes, span.cache, "upsert")
      - set(span.name, "")
      - set(span.status.message, "")
      - set(span.links, nil)
  - context: spanevent
    statements:
      - *keep
log_statements:
  - context: log
    statements:
      # A log record has no id. Two that differ only in what is removed must not look like a resend.
      - set(log.attributes["log.record.uid"], XXH3(String(log.attributes)))
      - *keep
      - set(log.body, "")
