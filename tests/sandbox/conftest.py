from tests.conformance.conftest import agent, agent_host, host_settings, model

__all__ = ["agent", "agent_host", "host_settings", "model"]
