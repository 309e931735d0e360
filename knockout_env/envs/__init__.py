"""The environments that libraries train on: PettingZoo, Gymnasium and OpenSpiel."""

from .one_seat import TABLES, OneSeat, plays_by
from .seats import Opponents, Seating
