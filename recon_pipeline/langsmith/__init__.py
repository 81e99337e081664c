"""The only code that calls LangSmith. Plain records go in and come out; the SDK loads on first use."""
