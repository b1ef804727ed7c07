"""Seeded scenes with true identities and known traits, which can draw their own frames."""

from phenomot.simulate.colonies import Colony, colony
from phenomot.simulate.detector import Detector
from phenomot.simulate.fruit import FruitRow, fruit_row
from phenomot.simulate.larvae import LarvaeTray, larvae_tray
from phenomot.simulate.plants import Rosette, rosette
from phenomot.simulate.scene import Scene
from phenomot.simulate.trays import TrayScene, render_tray

__all__ = [
    "Colony",
    "Detector",
    "FruitRow",
    "LarvaeTray",
    "Rosette",
    "Scene",
    "TrayScene",
    "colony",
    "fruit_row",
    "larvae_tray",
    "render_tray",
    "rosette",
]
