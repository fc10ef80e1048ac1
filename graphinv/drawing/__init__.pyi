from .figure import draw as draw
from .svg import to_svg as to_svg
