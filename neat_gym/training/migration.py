"""Reading checkpoints of format version 1. All that is known of their layout is here."""

import math

from neat_gym._internal.storage import State
from neat_gym.evolution.migration import population_from_version_1


def checkpoint_from_version_1(old: State) -> State:
    judge = old["judge"]
    block, validation_episodes, score_by = judge["counters"]
    episodes, steps, starts_used, seconds = old["counters"]
    best_progress, waited, patience = old["doubt"]
    champion = None
    score = None
    if judge["champion"]:
        genome, scaling, returns = judge["champion"]
        champion = {"genome": genome, "scaling": scaling, "returns": returns, "block": block}
        if judge["solved"] and not judge["checks"]:
            # Its returns were its score, and the block had moved on to the one that scored it.
            score = {"returns": returns}
            champion |= {"returns": returns[:0], "block": max(block - 1, 0)}
    plan = old["plan"]
    observation_space, action_space = old["spaces"]
    return {
        "seed": old["seed"],
        "budget": {"max_evaluations": plan["max_evaluations"], "max_seconds": plan["max_seconds"]},
        "target": plan["target"],
        "environment": old["environment"],
        "eval_environment": None,
        "score_episodes": 100,
        "interface": {
            "observation_space": observation_space,
            "action_space": action_space,
            "image_blocks": {},
            "masks": None,
        },
        "population": population_from_version_1(old["population"]),
        "champion": champion,
        "generation_player": {"least_horizon": math.inf, "idle_reward": 0.0, "longest_episode": 1},
        "idle_stopper": {"limit": math.inf, "stopped": 0, "next_check": 1},
        "measurer": {"agreement": old["agreement"]},
        "selector": {
            "steps_spent": steps * validation_episodes // max(episodes, 1),
            "episode_steps": max(steps, 1) / max(episodes, 1),
        },
        "goal": {
            "solved": judge["solved"],
            "ends_run": judge["solved"],
            "score": score,
            "checks": judge["checks"],
            "score_by": score_by,
        },
        "approximation": {"in_use": False},
        "restarts": {"best_progress": best_progress, "waited": waited, "patience": patience},
        "scaler": {"scaling": old["scaling"], "moments": old["moments"], "diagnoses": 0},
        "simulator": {
            "tally": {"episodes": episodes, "steps": steps},
            "has_seen_mask": False,
            "findings": {},
            "audits": {},
            "references": [],
        },
        "judge": None,
        "forecast": {"generation_steps": 0.0, "episode_steps": 0.0},
        "starts_used": starts_used,
        "seconds": seconds,
    }
