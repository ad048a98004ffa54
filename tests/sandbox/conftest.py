from tests.conformance.conftest import agent, agent_host, model

__all__ = ["agent", "agent_host", "model"]
