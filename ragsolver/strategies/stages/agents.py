"""`agents`: plan, retrieve, generate, formalize, close, fill, verify, critique."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ragsolver.checking import candidate
from ragsolver.lean.messages import parse_unknown_identifier
from ragsolver.strategies.citations import Citation
from ragsolver.strategies.context import Candidate, ProblemContext
from ragsolver.strategies.model_queries import (
    Critique,
    Fillings,
    Plan,
    Sketch,
    Tactics,
    query_model,
)
from ragsolver.strategies.skeleton import Skeleton
from ragsolver.syntax.markdown import extract_lean

_MAX_SUBGOALS, _MAX_QUERIES, _MAX_LEMMAS, _MAX_EXEMPLARS, _MAX_GOALS = 6, 3, 5, 3, 8


def _format_citations(citations: Iterable[Citation]) -> list[dict[str, str]]:
    return list({citation.id: citation.format_for_model() for citation in citations}.values())


def request_plan(
    context: ProblemContext, exemplars: list[Citation], previous_plan: Plan | None, feedback: str
) -> Plan | None:
    return query_model(
        context,
        "plan",
        Plan,
        exemplars=_format_citations(exemplars),
        feedback=feedback,
        last_strategy=previous_plan and previous_plan.strategy,
        proved_goals=context.shared.proved_goals[-_MAX_GOALS:],
    )


def retrieve_plan_lemmas(context: ProblemContext, current_plan: Plan) -> list[Citation]:
    return [
        citation
        for goal in current_plan.subgoals[:_MAX_SUBGOALS]
        for citation in context.citations.retrieve_lemmas(
            [goal.statement, *goal.queries[:_MAX_QUERIES]], _MAX_LEMMAS
        )
    ]


def request_sketch(
    context: ProblemContext, current_plan: Plan, sources: list[Citation], feedback: str
) -> Sketch | None:
    sketch = query_model(
        context,
        "generate",
        Sketch,
        plan=current_plan.model_dump(),
        sources=_format_citations(sources),
        feedback=feedback,
    )
    context.citations.mark_used_in_sketch(sketch.citations if sketch else ())
    return sketch


def request_skeleton(
    context: ProblemContext, sketch: Sketch, sources: list[Citation], feedback: str
) -> Skeleton | None:
    lemmas = _format_citations(citation for citation in sources if citation.id[0] == "M")
    answer = query_model(
        context, "formalize", Tactics, sketch=sketch.sketch, sources=lemmas, feedback=feedback
    )
    return Skeleton(context, context.attach_proof(answer.tactics)) if answer else None


def fill_open_goals(context: ProblemContext, skeleton: Skeleton) -> Candidate | None:
    open_goals = [goal for goal in skeleton.open_goals if not goal.is_false][:_MAX_GOALS]
    citations = context.citations
    goals = [
        {
            "goal": number,
            "state": open_goal.printed.text,
            "error": "" if open_goal.error == "sorry" else open_goal.error,
            "premises": _format_citations(
                citations.retrieve_premises(open_goal.printed.text)
                or citations.retrieve_lemmas([open_goal.printed.text], 8, "formal")
            ),
        }
        for number, open_goal in enumerate(open_goals, 1)
    ]
    if not (answer := goals and query_model(context, "fill", Fillings, goals=goals)):
        return None
    for number, tactics in {filling.goal: filling.tactics for filling in answer.fillings}.items():
        if 1 <= number <= len(open_goals):
            script = candidate.format_tactic_block(extract_lean(tactics))
            skeleton.try_script(open_goals[number - 1], script)
    return skeleton.fill_proved_holes()


def request_critique(context: ProblemContext, current_plan: Plan, skeleton: Skeleton) -> Critique:
    goals = [
        {"state": open_goal.printed.text, "error": open_goal.error}
        for open_goal in skeleton.open_goals[:_MAX_GOALS]
    ]
    errors = list(filter(None, [skeleton.error, *(goal.error for goal in skeleton.open_goals)]))
    unknown_names = list(filter(None, map(parse_unknown_identifier, errors)))
    for name in unknown_names:
        context.shared.result.add_unknown_name(name)
    answer = query_model(
        context,
        "critique",
        Critique,
        strategy=current_plan.strategy,
        proof=skeleton.text,
        error=skeleton.error,
        open_goals=goals,
    )
    answer = answer or Critique(
        error_type="unknown", missing_identifiers=unknown_names, action="retry", feedback=""
    )
    context.shared.result.add_error_type(answer.error_type)
    feedback = "\n".join([answer.feedback, *(error for error in errors[:3] if error != "sorry")])
    return answer.model_copy(update={"feedback": feedback.strip() or "the proof was incomplete"})


def _complete_skeleton(
    context: ProblemContext, skeleton: Skeleton, effort: int
) -> Candidate | None:
    uses_automation = context.configuration.agents.close
    proof = skeleton.close_holes(effort) if uses_automation else skeleton.fill_proved_holes()
    return proof or fill_open_goals(context, skeleton)


def generate_candidates(context: ProblemContext, effort: int) -> Iterator[Candidate]:
    max_attempts, stage_result = context.configuration.agents.attempts, context.shared.result
    exemplars = context.citations.retrieve_exemplars(_MAX_EXEMPLARS)
    current_plan, previous_plan, feedback = None, None, ""
    sources, second_search_names = list[Citation](), set[str]()
    for attempt_number in range(1, max_attempts + 1):
        if not current_plan:
            if not (current_plan := request_plan(context, exemplars, previous_plan, feedback)):
                continue
            previous_plan = current_plan
            sources = [*exemplars, *retrieve_plan_lemmas(context, current_plan)]
        sketch = request_sketch(context, current_plan, sources, feedback)
        if not (skeleton := sketch and request_skeleton(context, sketch, sources, feedback)):
            continue
        if proof := _complete_skeleton(context, skeleton, effort):
            if second_search_names & set(context.check_candidate(proof).used_constants):
                stage_result.second_search = "used"
            yield replace(proof, attempt=attempt_number)
        if attempt_number == max_attempts:
            return
        if (review := request_critique(context, current_plan, skeleton)).action == "abandon":
            return
        feedback = review.feedback
        if review.action == "replan":
            current_plan = None
            continue
        for name in review.missing_identifiers[:_MAX_LEMMAS]:
            hits = context.citations.retrieve_lemmas([name], _MAX_LEMMAS, "error")
            new_sources = [citation for citation in hits if citation not in sources]
            sources += new_sources
            second_search_names |= {citation.chunk.name for citation in new_sources}
        if second_search_names:
            stage_result.second_search = "unused"
