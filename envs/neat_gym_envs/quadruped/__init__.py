"""A four-legged robot in MuJoCo."""
