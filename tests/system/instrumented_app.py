"""An agent that uses the openai SDK, under one of three real instrumentations. It is run as a script."""

import os
import sys

from opentelemetry import _logs, trace
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

library = os.environ.get("LIBRARY", "genai")
if library == "langfuse":
    from langfuse import Langfuse, observe
    from langfuse.openai import openai

    Langfuse(public_key="any", secret_key=os.environ["TOKEN"], base_url=os.environ.pop("OTEL_EXPORTER_OTLP_ENDPOINT"))
    traced = observe()
else:
    import openai

    trace.set_tracer_provider(spans := TracerProvider())
    spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _logs.set_logger_provider(logs := LoggerProvider())
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    if library == "openinference":
        from openinference.instrumentation.openai import OpenAIInstrumentor
    else:
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    OpenAIInstrumentor().instrument()
    traced = trace.get_tracer("shop").start_as_current_span("agent")

client = openai.OpenAI(base_url=os.environ["BASE_URL"], api_key="none")


@traced
def agent(question):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
    asking = {"model": "agent", "tools": [{"type": "function", "function": {"name": "weather", "parameters": {}}}]}
    call = client.chat.completions.create(messages=messages, **asking).choices[0].message
    messages += [call.model_dump(exclude_none=True), {"role": "tool", "tool_call_id": "c1", "content": "sun"}]
    return client.chat.completions.create(messages=messages, **asking).choices[0].message.content


for number in range(int(sys.argv[1]) if sys.argv[1:] else 24):
    agent(f"The weather in town {number}?")
