"""Traces of OpenTelemetry and Langfuse, in the form that runs of LangSmith have."""
