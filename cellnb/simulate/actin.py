"""The simulated actin study: four conditions of three wells, with known outlines.

As in Chen et al. (2016), fibres make cells clearly narrower and more deeply indented than a flat
film does, and the supplement has a weaker effect, on the roughness of the edge.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import shapely

from cellnb.simulate.cell_shapes import Build, CellShape, draw_cell
from cellnb.simulate.fluorescence import photograph

PIXEL_SIZE_UM = 0.65
FIELD_SHAPE = (704, 704)
WELLS = 3
FIELDS_PER_WELL = 4
SINGLE_CELLS_PER_FIELD = 10
WELL_SPREAD = 0.12  # the SD between wells, as a share of that between cells

CONDITIONS: dict[str, Build] = {
    "fibres": Build(spread=-0.9, stretch=0.4, roughness=-0.9),
    "fibres+supplement": Build(spread=-0.75, stretch=0.3, roughness=0.9),
    "film": Build(spread=0.75, stretch=-0.3, roughness=-0.9),
    "film+supplement": Build(spread=0.9, stretch=-0.4, roughness=0.9),
}


@dataclass(frozen=True)
class FieldPlan:
    """One field of the example: where it belongs, and the seed that makes its cells."""

    name: str
    condition: str
    replicate: str
    build: Build
    seed: tuple[int, ...]

    @property
    def factors(self) -> dict[str, str]:
        """The columns that describe the field in a table."""
        substrate, _, supplement = self.condition.partition("+")
        return {
            "condition": self.condition,
            "replicate": self.replicate,
            "substrate": substrate,
            "supplement": "with supplement" if supplement else "no supplement",
        }


@dataclass(frozen=True)
class Scene:
    """The true cells of a field, in pixels: single ones by label, and those to be left out."""

    single: dict[int, CellShape]
    touching: list[CellShape]
    at_frame: list[CellShape]


def example_plan(seed: int = 0, *, fields_per_well: int = FIELDS_PER_WELL) -> list[FieldPlan]:
    """List the fields of the example study."""
    plans = []
    for (index, (condition, build)), well in product(enumerate(CONDITIONS.items()), range(WELLS)):
        offset = np.random.default_rng([seed, index, well]).normal(0, WELL_SPREAD, 3)
        replicate = f"{'ABCD'[index]}{well + 1}"
        plans += [
            FieldPlan(
                f"{replicate}_field{field}",
                condition,
                replicate,
                _shifted(build, offset),
                (seed, index, well, field),
            )
            for field in range(1, fields_per_well + 1)
        ]
    return plans


def lay_out(plan: FieldPlan) -> Scene:
    """Draw the cells of a field and place them. About half of the fields get a touching pair."""
    rng = np.random.default_rng(plan.seed)
    size = np.array(FIELD_SHAPE)

    def new_cell() -> CellShape:
        cell = draw_cell(_shifted(plan.build, rng.normal(size=3)), rng)
        return cell.placed(np.zeros(2), 1 / PIXEL_SIZE_UM)

    taken: list[shapely.Geometry] = []
    at_frame = [
        new_cell().placed(rng.permutation([rng.choice([0.02, 0.98]), rng.random()]) * size, 1)
    ]
    taken.append(_footprint(at_frame))
    pair = [new_cell(), new_cell()] if rng.random() < 0.5 else []
    if pair:  # the tip of an arm of the first lies on the body of the second
        pair = _place([pair[0], pair[1].placed(pair[0].arms[0][-1], 1)], taken, rng)
    cells = sorted(
        (new_cell() for _ in range(SINGLE_CELLS_PER_FIELD)), key=lambda cell: -len(cell.outline)
    )
    placed = [moved for cell in cells for moved in _place([cell], taken, rng)]
    return Scene(dict(enumerate(placed, start=1)), pair, at_frame)


def render(plan: FieldPlan) -> tuple[np.ndarray, np.ndarray, Scene]:
    """Return the actin and nuclei images of a field, and its true cells."""
    scene = lay_out(plan)
    cells = [*scene.single.values(), *scene.touching, *scene.at_frame]
    return *photograph(cells, FIELD_SHAPE, np.random.default_rng([*plan.seed, 1])), scene


def render_broad_contact() -> tuple[np.ndarray, np.ndarray]:
    """Return the actin and nuclei images of two spread cells that lie side by side."""
    rng = np.random.default_rng(3)
    centres = np.array([[120, 100], [120, 140]])
    pair = [draw_cell(Build(spread=3), rng).placed(at, 1 / PIXEL_SIZE_UM) for at in centres]
    return photograph(pair, (240, 240), rng)


def example_outlines(seed: int = 0) -> pd.DataFrame:
    """Return the true outlines of the example's single cells, without rendering any image.

    A row per point: condition, replicate, substrate, supplement, image, label, and x and y in µm.
    """
    cells, points = [], []
    for plan in example_plan(seed):
        for label, cell in lay_out(plan).single.items():
            cells.append({**plan.factors, "image": plan.name, "label": label})
            points.append(cell.outline * PIXEL_SIZE_UM)
    table = pd.DataFrame(cells)
    table = table.loc[table.index.repeat([len(outline) for outline in points])]
    y, x = np.concatenate(points).T
    return table.reset_index(drop=True).assign(x=x, y=y)


def _shifted(build: Build, offset: np.ndarray) -> Build:
    return Build(build.spread + offset[0], build.stretch + offset[1], build.roughness + offset[2])


def _footprint(cells: list[CellShape]) -> shapely.Geometry:
    return shapely.linestrings(np.vstack([cell.outline for cell in cells])).convex_hull


def _place(
    cells: list[CellShape], taken: list[shapely.Geometry], rng: np.random.Generator
) -> list[CellShape]:
    """Move cells together to a free spot and add it to `taken`; return none if there is no room."""
    hull = shapely.get_coordinates(_footprint(cells))
    low, high = 12 - hull.min(axis=0), np.array(FIELD_SHAPE) - 12 - hull.max(axis=0)
    others = shapely.GeometryCollection(taken)
    shapely.prepare(others)
    for _ in range(10):
        centres = rng.uniform(low, high, (30, 2))
        spots = shapely.polygons(hull + centres[:, None])
        if len(free := np.flatnonzero(~shapely.dwithin(others, spots, 9))):
            taken.append(spots[free[0]])
            return [cell.placed(centres[free[0]], 1) for cell in cells]
    return []
