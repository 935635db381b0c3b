"""Write an environment's physics once, and get both a Gymnasium environment and compiled lanes.

docs/fast-environments.md has a worked example, and docs/mujoco.md has one for MuJoCo.
"""

from neat_gym._internal.jit import inline
from neat_gym._internal.maths import clip, cos, exp, sin, sincos, small_sincos, tanh
from neat_gym.compiled.env import CompiledEnv
from neat_gym.compiled.mujoco_env import CompiledMujocoEnv
from neat_gym.compiled.mujoco_rules import MujocoData, MujocoRules, set_controls
from neat_gym.compiled.physics import Physics

__all__ = [
    "CompiledEnv",
    "CompiledMujocoEnv",
    "MujocoData",
    "MujocoRules",
    "Physics",
    "clip",
    "cos",
    "exp",
    "inline",
    "set_controls",
    "sin",
    "sincos",
    "small_sincos",
    "tanh",
]
