// An agent that uses plain attributes and no otel-cpt SDK: node agent.js grpc|proto|http
// The exporters read the endpoint and headers from OTEL_EXPORTER_OTLP_*. "http" sends JSON.
import { trace } from "@opentelemetry/api";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${process.argv[2]}`);
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "node-agent" }),
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
provider.register();
const tracer = trace.getTracer("node-agent");

for (const [id, outcome] of [["a", "pass"], ["b", "fail"], ["c", "pass"]]) {
  await tracer.startActiveSpan("task", { attributes: { "cpt.task.id": id } }, async (task) => {
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.provider.name": "anthropic",
      "gen_ai.request.model": "claude-sonnet-5",
      "gen_ai.usage.input_tokens": 10000,
      "gen_ai.usage.output_tokens": 1000,
    };
    tracer.startSpan("chat", { attributes }).end();
    // JavaScript has one number type, so the first is sent as an integer and the others as doubles.
    tracer.startSpan("search", { attributes: { "cpt.cost.amount": id === "a" ? 1 : 0.25 } }).end();
    task.setAttribute("cpt.outcome", outcome).end();
    await provider.forceFlush();
  });
}
await provider.shutdown();
