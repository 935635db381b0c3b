"""The robot of Clune, Beckmann, Ofria and Pennock (2009), as a MuJoCo model."""

import math
from typing import NamedTuple

CORNERS = {"FL": (1, 1), "FR": (1, -1), "BL": (-1, 1), "BR": (-1, -1)}
"""Front or back, and left or right, with the signs of the corner's x and y."""
JOINTS = ("swing", "spread", "knee")
TORSO = (0.25, 0.15, 0.025)
"""Half of its length, width and height, in metres."""
SEGMENT = 0.075
"""The length of each of a leg's three segments."""
RADIUS = 0.02
HANGING = f"0 0 0 0 0 {-SEGMENT}"
"""The two ends of a capsule that hangs from its joint."""


class Robot(NamedTuple):
    """What differs between the versions of the task. `xml` makes a model of one."""

    legs: tuple[str, ...]
    """In the order of the observation's and the action's rows."""
    hips_stick_out: bool
    """Whether the hips lie level beside the torso, rather than hang below it."""
    start_height: float
    substeps: int
    """MuJoCo's steps for each action."""
    settings: str
    """MJCF for the time step, the motors and friction."""


# The authors' motors turn a joint at 2 rad/s for each radian that it is from its target, with up to
# 100 N m. So kp is twice kv. The armature makes a joint reach that speed in one step, and no less
# would be stable.
PUBLISHED = Robot(
    legs=("FL", "BL", "BR", "FR"),
    hips_stick_out=True,
    start_height=0.2,
    substeps=1,
    settings=f"""
      <option timestep="0.01"/>
      <default>
        <joint armature="0.25"/>
        <geom contype="1" conaffinity="0" friction="1.5"/>
        <position kp="50" kv="25" forcerange="-100 100" ctrlrange="{-math.pi} {math.pi}"/>
      </default>
    """,
)
# With much weaker motors, toppling over covers more ground than any early gait, and evolution gets
# stuck there.
SPRINGY = Robot(
    legs=("FL", "FR", "BL", "BR"),
    hips_stick_out=False,
    start_height=TORSO[2] + 3 * SEGMENT + RADIUS,
    substeps=5,
    settings=f"""
      <option timestep="0.004" integrator="implicitfast"/>
      <default>
        <joint damping="0.8" armature="0.01"/>
        <geom contype="1" conaffinity="0" friction="1.5"/>
        <position kp="40" forcerange="-12 12" ctrlrange="{-math.pi} {math.pi}"/>
      </default>
    """,
)


def _segment(name: str, mass: float, joint: str, position: str, ends: str, inner: str = "") -> str:
    """A capsule with a joint at `position` and a site for a touch sensor. `inner` hangs from it."""
    shape = f'type="capsule" fromto="{ends}"'
    return (
        f'<body pos="{position}"><joint {joint}/><geom {shape} size="{RADIUS}" mass="{mass}"/>'
        f'<site name="{name}" {shape} size="{2 * RADIUS}"/>{inner}</body>'
    )


def _leg(leg: str, hips_stick_out: bool) -> str:
    x, y = CORNERS[leg]
    below = f"0 0 {-SEGMENT}"
    if hips_stick_out:
        corner = f"{x * (TORSO[0] - RADIUS / 2)} {y * (TORSO[1] + SEGMENT / 2)} 0"
        hip_ends = f"0 {-SEGMENT / 2} 0 0 {SEGMENT / 2} 0"
        thigh_top = "0 0 0"
        spread_axis = "1 0 0"
    else:
        corner = f"{x * (TORSO[0] - RADIUS)} {y * (TORSO[1] - RADIUS)} {-TORSO[2]}"
        hip_ends = HANGING
        thigh_top = below
        spread_axis = f"{y} 0 0"
    swing = f'name="{leg}_swing" axis="0 1 0" range="-90 90"'
    spread = f'name="{leg}_spread" axis="{spread_axis}"'
    knee = f'name="{leg}_knee" axis="0 1 0"'
    shin = _segment(f"{leg}_shin", 0.5, knee, below, HANGING)
    thigh = _segment(f"{leg}_thigh", 0.5, spread, thigh_top, HANGING, shin)
    return _segment(f"{leg}_hip", 0.005, swing, corner, hip_ends, thigh)


def xml(robot: Robot) -> str:
    """The sensors are the four shins' touch, then that of each part which may not touch."""
    legs = robot.legs
    sites = [f"{leg}_{part}" for part in ("shin", "thigh", "hip") for leg in legs] + ["torso"]
    return f"""
    <mujoco>
      {robot.settings}
      <worldbody>
        <geom type="plane" size="0 0 1" contype="0" conaffinity="1"/>
        <body pos="0 0 {robot.start_height}">
          <freejoint/>
          <geom type="box" size="{" ".join(map(str, TORSO))}" mass="10"/>
          <site name="torso" type="box" size="{" ".join(str(half + RADIUS) for half in TORSO)}"/>
          {"".join(_leg(leg, robot.hips_stick_out) for leg in legs)}
        </body>
      </worldbody>
      <actuator>
        {"".join(f'<position joint="{leg}_{joint}"/>' for leg in legs for joint in JOINTS)}
      </actuator>
      <sensor>{"".join(f'<touch site="{site}"/>' for site in sites)}</sensor>
    </mujoco>
    """
