"""The robot of Clune, Beckmann, Ofria and Pennock (2009), as a MuJoCo model.

Sizes and masses are the paper's. The motors, friction and time step are ours. With much weaker
motors, toppling over covers more ground than any early gait, and evolution gets stuck there.
"""

import math

LEGS = {"FL": (1, 1), "FR": (1, -1), "BL": (-1, 1), "BR": (-1, -1)}
"""Front or back, and left or right, with the signs of the corner's x and y."""
JOINTS = ("swing", "spread", "knee")
TORSO = (0.25, 0.15, 0.025)
"""Half of its length, width and height, in metres."""
SEGMENT = 0.075
"""The length of each of a leg's three segments."""
RADIUS = 0.02
TIME_STEP = 0.004
SUBSTEPS = 5


def _segment(
    name: str, mass: float, joint: str, inner: str = "", position: str = f"0 0 {-SEGMENT}"
) -> str:
    """A capsule with a joint at its top and a site for a touch sensor. `inner` hangs from it."""
    shape = f'type="capsule" fromto="0 0 0 0 0 {-SEGMENT}"'
    return (
        f'<body pos="{position}"><joint {joint}/><geom {shape} size="{RADIUS}" mass="{mass}"/>'
        f'<site name="{name}" {shape} size="{2 * RADIUS}"/>{inner}</body>'
    )


def _leg(leg: str, x: int, y: int) -> str:
    shin = _segment(f"{leg}_shin", 0.5, f'name="{leg}_knee" axis="0 1 0"')
    thigh = _segment(f"{leg}_thigh", 0.5, f'name="{leg}_spread" axis="{y} 0 0"', shin)
    corner = f"{x * (TORSO[0] - RADIUS)} {y * (TORSO[1] - RADIUS)} {-TORSO[2]}"
    return _segment(
        f"{leg}_hip", 0.005, f'name="{leg}_swing" axis="0 1 0" range="-90 90"', thigh, corner
    )


def xml() -> str:
    """The sensors are the four shins' touch, then that of each part which may not touch."""
    sites = [f"{leg}_{part}" for part in ("shin", "thigh", "hip") for leg in LEGS] + ["torso"]
    return f"""
    <mujoco>
      <option timestep="{TIME_STEP}" integrator="implicitfast"/>
      <default>
        <joint damping="0.8" armature="0.01"/>
        <geom contype="1" conaffinity="0" friction="1.5"/>
        <position kp="40" forcerange="-12 12" ctrlrange="{-math.pi} {math.pi}"/>
      </default>
      <worldbody>
        <geom type="plane" size="0 0 1" contype="0" conaffinity="1"/>
        <body pos="0 0 {TORSO[2] + 3 * SEGMENT + RADIUS}">
          <freejoint/>
          <geom type="box" size="{" ".join(map(str, TORSO))}" mass="10"/>
          <site name="torso" type="box" size="{" ".join(str(half + RADIUS) for half in TORSO)}"/>
          {"".join(_leg(leg, *corner) for leg, corner in LEGS.items())}
        </body>
      </worldbody>
      <actuator>
        {"".join(f'<position joint="{leg}_{joint}"/>' for leg in LEGS for joint in JOINTS)}
      </actuator>
      <sensor>{"".join(f'<touch site="{site}"/>' for site in sites)}</sensor>
    </mujoco>
    """
