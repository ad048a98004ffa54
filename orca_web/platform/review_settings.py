"""The settings of reviews, with their defaults and ranges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from orca_web.platform.amounts import typed_amount
from orca_web.platform.english import _

HOUR, MIB, MOST = 3_600_000, 2**20, 2**31 - 1
TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


def _number(default: int, least: int, most: int = MOST) -> int:
    return field(default=default, metadata={"range": range(least, most + 1)})


def _amount(most: int) -> int:
    return field(default=0, metadata={"most": most})


def _choice(*choices: str) -> str:
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True)
class Settings:
    reviewer_model: str = ""  # "agent, model, effort"; empty for the primary's
    execution_approval: str = _choice("manual", "after_review")
    review_verification: str = _choice("log", "independent")
    task_budget_usd: float = _amount(10**6)
    task_budget_tokens: int = _amount(10**15)
    review_deadline_ms: int = _number(600_000, 1, HOUR)
    independent_deadline_ms: int = _number(1_800_000, 1, HOUR)
    check_deadline_ms: int = _number(300_000, 1, HOUR)
    check_output_bytes: int = _number(MIB, 1, 16 * MIB)
    check_memory_bytes: int = _number(4096 * MIB, MIB, 2**53)
    check_disk_bytes: int = _number(8192 * MIB, MIB, 2**53)
    snapshot_max_files: int = _number(10_000, 1)
    snapshot_max_bytes: int = _number(256 * MIB, 1, 2**53)
    review_fault_retry_attempts: int = _number(1, 0, 3)
    review_fault_retry_delay_ms: int = _number(3000, 0, 60_000)
    resume_after_review_recovery: bool = True
    review_read_correction_attempts: int = _number(1, 0, 1)
    review_repair_attempts: int = _number(1, 0, 3)
    progress_review_mode: str = _choice("current", "required_only")
    observation_tool_calls: int = _number(24, 1)
    observation_interval_ms: int = _number(300_000, 1)
    observation_consecutive_errors: int = _number(3, 1)
    max_automatic_rounds_without_report: int = _number(3, 1)
    max_planning_without_progress: int = _number(2, 1, 10)
    max_recovery_without_progress: int = _number(2, 1, 10)
    automatic_continuation: bool = True
    planning_supervision: bool = True
    observe_long_turns: bool = True
    truncation_recovery: bool = True


FIELDS = {each.name: each for each in fields(Settings)}


def wanted(name: str) -> str:
    about = FIELDS[name].metadata
    if "range" in about:
        ends = {"least": about["range"][0], "most": about["range"][-1]}
        return _("a whole number from %(least)d to %(most)d") % ends
    if "most" in about:
        words = _("an amount of up to %(most)s, or 0 for no budget")
        if FIELDS[name].type is int:
            words = _("a whole number of up to %(most)s, or 0 for no budget")
        return words % {"most": f"{about['most']:,}"}
    if "choices" in about:
        return " or ".join(about["choices"])
    if FIELDS[name].type is bool:
        return _("true or false")
    return _("an agent's name, and after commas perhaps a model and an effort")


def parsed(name: str, given: object) -> Any:
    """From JSON or from typed text. Raises ValueError."""
    about, text = FIELDS[name].metadata, str(given).strip()
    if "range" in about and text.isdecimal() and int(text) in about["range"]:
        return int(text)
    if "most" in about:
        text = f"{given:.8f}" if isinstance(given, float) else text
        if (amount := typed_amount(text, whole=FIELDS[name].type is int)) <= about["most"]:
            return amount
    if text.lower() in about.get("choices", ()):
        return text.lower()
    if FIELDS[name].type is bool and text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    if name == "reviewer_model" and isinstance(given, str) and _names_a_reviewer(text):
        return text
    raise ValueError(name)


def reviewer_of(
    reviewer_model: str, agent: str, options: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The reviewer's agent and options, given the primary's."""
    if not reviewer_model:
        return agent, {name: options[name] for name in ("model", "effort") if name in options}
    agent, *values = (part.strip() for part in reviewer_model.split(","))
    return agent, {n: v for n, v in zip(("model", "effort"), values, strict=False) if v}


def _names_a_reviewer(text: str) -> bool:
    return text.count(",") <= 2 and len(text) <= 400 and text.isprintable() and text[:1] != ","
