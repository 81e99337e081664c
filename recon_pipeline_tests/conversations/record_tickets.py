"""Runs a real LangGraph support agent with a checkpointer through several tickets. Usage: FOLDER."""

from recon_pipeline_tests.traces.record_frameworks import calls, recording, says, serve


def record_tickets():
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    @tool
    def look_up(order: int) -> str:
        """Finds an order."""
        return "Error: no such order" if order == 9 else f"Order {order} ships on Friday."

    @tool
    def refund(order: int) -> str:
        """Refunds an order."""
        return f"Order {order} is refunded."

    agent = create_agent(
        ChatOpenAI(model="m", use_responses_api=True, max_retries=0),
        [look_up, refund],
        middleware=[HumanInTheLoopMiddleware({"refund": True})],
        checkpointer=InMemorySaver(),
    )
    thanks = ("Thanks", [says("You're welcome! Anything else?")])
    approval = Command(resume={"decisions": [{"type": "approve"}]})
    tickets = {
        "good": [
            ("Where is order 7?", [calls("look_up", order=7)], [says("Order 7 ships on Friday.")]),
            ("Which day was that?", [says("It ships on Friday.")]),
            thanks,
        ],
        "lost": [("Where is order 9?", [calls("look_up", order=9)], [says("It is on its way.")]), thanks],
        "paused": [
            ("Refund order 7", [calls("look_up", order=7)], [calls("refund", order=7)]),
            (approval, [says("Order 7 is refunded.")]),
            thanks,
        ],
        "waiting": [("Refund order 8", [calls("refund", order=8)])],
    }
    for name, turns in tickets.items():
        for number, (said, *replies) in enumerate(turns):
            with recording(f"{name}{number}", *replies):
                given = said if isinstance(said, Command) else {"messages": [{"role": "user", "content": said}]}
                agent.invoke(given, {"configurable": {"thread_id": name}, "run_name": "app", "metadata": {"key": name}})


if __name__ == "__main__":
    serve()
    record_tickets()
