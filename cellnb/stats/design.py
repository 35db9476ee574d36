"""From any table of cells to one that is ready to compare, with a note of each change."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellnb.errors import InputError
from cellnb.io import columns
from cellnb.io.copies import copied_rows
from cellnb.io.headers import role_name
from cellnb.stats import layout
from cellnb.stats.cautions import add_cautions
from cellnb.stats.experiment import Experiment, joined
from cellnb.stats.gaps import MOST_CELLS_LOST, add_gappy, counted, keep_usable
from cellnb.wording import plural, some_of

MIN_CELLS = 5  # per condition
MAX_CONDITIONS = 400
MAX_FACTORS = 5
_NAMES = ("image", "label", "field_group")
_ROLES = ("condition", "replicate", "well", *_NAMES)
_DESCRIBES = ("describes the sample", "not numbers", "the same for all cells of a sample")


def prepare(
    table: pd.DataFrame,
    *,
    condition_column: str | None = None,
    replicate_column: str | None = None,
    paired: bool | None = None,
    features: Sequence[str] | None = None,
    factors: Sequence[str] = (),
    groupings: Sequence[str] = (),
    condition_order: Sequence[str] = (),
    control: str | None = None,
    min_cells: int = MIN_CELLS,
) -> Experiment:
    """Find the design and the metrics in a table, and leave out the cells that cannot be used.

    Parameters
    ----------
    table
        A row per cell.
    condition_column, replicate_column
        By default, columns that are plainly named so.
    paired
        By default, true if the replicates are donors or batches that span the conditions.
    features
        The metrics. By default, all columns that measure the cells.
    factors
        Columns that were varied on purpose. Each combination of their levels is a condition. By
        default, a dose or a time that varies within conditions is one.
    groupings
        Further columns that pairs will be made by, as in `pool_by`.
    condition_order, control
        Conditions, or levels of factors, that come first. The control leads.
    min_cells
        A condition with fewer is left out.
    """
    notes: list[str] = list(table.attrs.get("notes", []))
    factors = _factor_columns(table, factors)
    sources = _design_columns(table, condition_column, replicate_column, factors, groupings, notes)
    cells = _as_names(table, sources, notes)
    keep = _named_and_included(table, cells, notes)
    strays: list[str] = []
    for name in factors or filter(layout.is_ordered, map(str, table)):
        keep &= ~_stray_levels(table[name], strays)
    table, cells = (table, cells) if keep.all() else (table[keep], cells[keep])
    if not factors or not len(cells):
        _check_conditions(cells["condition"], sources["condition"], least=1)

    design = [*sources.values(), *factors, *filter(layout.is_ordered, map(str, table))]
    metrics, left_out = _metrics(table, cells, design, features)
    values = _numbers(table, metrics)
    is_copy, copies = copied_rows(values, _samples(table, cells, left_out))
    if is_copy.any():
        table, cells, values = table[~is_copy], cells[~is_copy], values[~is_copy]
    described = [name for name, why in left_out.items() if why in _DESCRIBES]
    found, blocks = _lay_out(
        table.drop(columns=metrics),
        cells,
        sources,
        described=described,
        factors=factors,
        condition_column=condition_column,
        replicate_column=replicate_column,
        paired=paired,
        order=condition_order,
    )
    _check_conditions(cells["condition"], sources["condition"], least=2)
    gappy = [name for name, why in left_out.items() if why.startswith("missing")]
    whole = Experiment(
        cells,
        values,
        metrics,
        found.paired,
        length_unit(table),
        _control_first(found.factors, control),
        blocks,
        pd.DataFrame(columns=["row", "metric", "name"]),
        left_out,
        found.notes + notes,
        caveats=strays + found.questions + copies,
    )
    study = keep_usable(whole, MOST_CELLS_LOST, min_cells)
    if gappy := [name for name in gappy if table[name].notna().any()] + [
        name for name in metrics if name not in study.metrics
    ]:
        both = study.metrics + gappy
        wider = replace(whole, values=_numbers(table, both), metrics=both)
        study = add_gappy(study, wider)
    return add_cautions(study)


def preview(
    table: pd.DataFrame,
    *,
    condition_column: str | None,
    replicate_column: str | None,
    paired: bool | None,
    factors: Sequence[str],
) -> layout.Layout:
    """Find the layout that `prepare` will, from a table of fields or cells, without metrics."""
    factors = _factor_columns(table, factors)
    sources = _design_columns(table, condition_column, replicate_column, factors, (), [])
    found, _ = _lay_out(
        table,
        _as_names(table, sources, []),
        sources,
        described=(),
        factors=factors,
        condition_column=condition_column,
        replicate_column=replicate_column,
        paired=paired,
    )
    return found


def conditions_column(table: pd.DataFrame, name: str | None, factors: Sequence[str]) -> str:
    """Find the column that conditions start from, before any factor splits them."""
    if factors and name is None:
        name = columns.optional_column(table, "condition") or factors[0]
    return columns.find_condition_column(table, name)


def _as_names(table: pd.DataFrame, sources: dict[str, str], notes: list[str]) -> pd.DataFrame:
    cells = pd.DataFrame(index=pd.RangeIndex(len(table)))
    for role, name in sources.items():
        if role in _NAMES:
            cells[role] = columns.as_text(table[name]).array
        else:
            merged, merges = columns.merge_spellings(table[name])
            cells[role] = merged.array
            notes += merges
    return cells


def _samples(table: pd.DataFrame, cells: pd.DataFrame, others: Iterable[str]) -> pd.DataFrame:
    """Name each cell's sample: by its condition, plate, dose and replicate, or else its image."""
    names = cells.drop(
        columns=["label", "image"] if "replicate" in cells else "label", errors="ignore"
    )
    further = [*layout.block_columns(table[list(others)]), *filter(layout.is_ordered, others)]
    return names.assign(**{f"its {name}": columns.as_text(table[name]).array for name in further})


def _numbers(table: pd.DataFrame, metrics: Sequence[str]) -> NDArray:
    values = np.empty((len(table), len(metrics)))
    for k, name in enumerate(metrics):
        values[:, k] = table[name].to_numpy(float, na_value=np.nan)
    return values


def _factor_columns(table: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    names = [factors] if isinstance(factors, str) else factors
    found = list(dict.fromkeys(columns.find_column(table, name) for name in names))
    if len(found) > MAX_FACTORS:
        raise InputError(f"There are {len(found)} factors, and the limit is {MAX_FACTORS}.")
    for name in found:
        if not 2 <= (count := table[name].nunique(dropna=False)) <= MAX_CONDITIONS:
            raise InputError(
                f"The factor '{name}' has {plural(count, 'different value')}, and needs 2 to "
                f"{MAX_CONDITIONS}. Check factors."
            )
    return found


def _lay_out(
    table: pd.DataFrame,
    cells: pd.DataFrame,
    sources: dict[str, str],
    *,
    described: Sequence[str],
    factors: Sequence[str],
    condition_column: str | None,
    replicate_column: str | None,
    paired: bool | None,
    order: Sequence[str] = (),
) -> tuple[layout.Layout, pd.DataFrame]:
    """Find the layout, put its conditions and replicates into `cells`, and return the blocks."""
    condition, replicate = sources["condition"], sources.get("replicate")
    groupings = [name for role, name in sources.items() if role not in _ROLES]
    text = {name: cells[role] for role, name in sources.items() if role not in _NAMES}
    others = table.drop(columns=[*sources.values(), *factors], errors="ignore")
    blocks, candidates = layout.block_columns(others), layout.possible_factors(others, described)
    for name in {*factors, *blocks, *candidates} - {*text}:
        text[name] = columns.merge_spellings(table[name])[0].set_axis(cells.index)
    blocks = [name for name in blocks if text[name].nunique() > 1 and (text[name] != "").all()]
    frame = pd.DataFrame(text | {"condition": cells["condition"]})
    sample = frame.groupby(list(frame), sort=False).ngroup().to_numpy()
    found = layout.read_layout(
        frame.iloc[np.unique(sample, return_index=True)[1]].reset_index(drop=True),
        condition=condition,
        replicate=replicate,
        blocks=blocks,
        candidates=candidates,
        groupings=groupings,
        factors=factors,
        keep_conditions=condition_column not in (None, "condition"),
        keep_replicates=replicate_column is not None or paired is False,
        paired=paired,
        order=order,
    )
    cells["condition"] = found.conditions.array.take(sample)
    blocks = [name for name in blocks if name != found.replicate]
    if found.replicate != replicate:
        if replicate:
            cells["well"] = joined(cells, "replicate", "well")
        cells["replicate"] = frame[found.replicate]
    if "replicate" in cells and blocks:
        # A well is on one plate, so its name on another plate is another well.
        role = "replicate" if role_name(found.replicate) in layout.WELLS else "well"
        parts = frame[blocks].assign(condition=cells["condition"])
        parts[role] = cells[role] if role in cells else cells["replicate"]
        divided = [n for n in blocks if layout.varies_within(parts, n, ["condition", role])]
        if divided and (role == "well" or not found.paired):
            cells[role] = joined(parts, *divided, role)
    return found, frame[blocks]


def _control_first(factors: pd.DataFrame, control: str | None) -> pd.DataFrame:
    if control is None:
        return factors
    name = layout.find_level(control, layout.names_in(factors), "The control")
    leads = factors.index == name if name in factors.index else (factors == name).any(axis=1)
    factors = factors.iloc[np.argsort(~np.asarray(leads), kind="stable")].copy()
    for column, own in factors.items():
        if not own.cat.ordered and own.iloc[: leads.sum()].nunique() == 1:
            order = dict.fromkeys([own.iloc[0], *own.cat.categories])
            factors[column] = own.cat.reorder_categories(list(order))
    return factors


def included(table: pd.DataFrame) -> NDArray:
    """Mark the rows that give no reason in an `excluded` column."""
    if (name := columns.optional_column(table, "excluded")) is None:
        return np.ones(len(table), bool)
    reasons = columns.as_text(table[name]).str.strip().str.lower()
    return reasons.isin(["", "false", "no", "0"]).to_numpy(copy=True)


def length_unit(table: pd.DataFrame) -> str | None:
    """Read the unit of length from a table's `unit` column."""
    if (name := columns.optional_column(table, "unit")) is None:
        return None
    spelt = {str(unit).strip().casefold() for unit in table[name].dropna().unique()} - {""}
    units = {unit.replace("μ", "u") for unit in spelt}
    if len(units) > 1:
        raise InputError(
            f"The cells are measured in different units ({', '.join(sorted(units))}). "
            "Give every image its pixel size, and measure them again."
        )
    return units.pop() if units else None


def _design_columns(
    table: pd.DataFrame,
    condition_column: str | None,
    replicate_column: str | None,
    factors: Sequence[str],
    groupings: Sequence[str],
    notes: list[str],
) -> dict[str, str]:
    condition = conditions_column(table, condition_column, factors)
    others = table.drop(columns=[condition, *factors])
    if replicate_column and columns.find_column(table, replicate_column) in factors:
        raise InputError(f"'{replicate_column}' cannot be both a factor and the replicates.")
    if replicate_column and columns.find_column(table, replicate_column) == condition:
        raise InputError(f"'{condition}' cannot name both the conditions and the replicates.")
    replicate = columns.find_replicate_column(others, replicate_column)
    if condition not in (condition_column or "condition", *factors):
        notes.append(f"The conditions were taken from the column '{condition}'.")
    if replicate not in (None, replicate_column or "replicate"):
        notes.append(f"The replicates were taken from the column '{replicate}'.")
    well = replicate and columns.optional_column(others, "well", "Metadata_Well", "well_id")
    found = {
        "condition": condition,
        "replicate": replicate,
        "well": well if well != replicate else None,
        "image": columns.optional_column(
            others, "image", "ImageNumber", "image_id", "file", "field"
        ),
        "label": columns.optional_column(others, "label"),
        "field_group": columns.optional_column(others, "field_group"),
    }
    found |= {name: columns.find_column(table, name) for name in groupings}
    return {role: name for role, name in found.items() if name}


def _named_and_included(table: pd.DataFrame, cells: pd.DataFrame, notes: list[str]) -> NDArray:
    keep = included(table)
    if not keep.all():
        reasons = columns.as_text(table[columns.optional_column(table, "excluded")][~keep]).unique()
        why, where = some_of(list(reasons), 3), counted(cells["condition"][~keep])
        notes.append(f"Measured cells marked as excluded ({why}): {where}.")
    for role in ("condition", "replicate"):
        unnamed = keep & (cells[role] == "").to_numpy() if role in cells else np.zeros_like(keep)
        if role == "replicate" and unnamed.any():  # a condition with none is a single sample
            named = cells["condition"][keep & ~unnamed].unique()
            unnamed &= cells["condition"].isin(named).to_numpy()
        if unnamed.any():
            notes.append(f"{unnamed.sum():,} rows name no {role}, and were left out.")
            keep &= ~unnamed
    return keep


def _stray_levels(factor: pd.Series, told: list[str]) -> NDArray:
    """Mark the few rows whose level is blank or mistyped. It would cost the factor its order."""
    levels = columns.as_text(factor)
    counts = levels.value_counts()
    is_stray = ((counts < MIN_CELLS) | (counts.index == "")) & (counts < counts.median() / 10)
    if is_stray.any():
        names = some_of([f"'{level}'" if level else "blank" for level in counts.index[is_stray]], 3)
        told.append(
            f"Left out: {plural(counts[is_stray].sum(), 'row')} whose {factor.name} is {names}."
        )
    return levels.isin(counts.index[is_stray]).to_numpy()


def _check_conditions(conditions: pd.Series, column: str, least: int) -> None:
    count = conditions.nunique()
    if count < least:
        found = f"only one condition: {counted(conditions)} cells" if count else "no usable cells"
        raise InputError(
            f"There is {found}. A comparison needs 2 conditions, named in the column '{column}' "
            "or by a folder of images for each."
        )
    if count > MAX_CONDITIONS:
        raise InputError(
            f"The column '{column}' has {count:,} different values, and the limit is "
            f"{MAX_CONDITIONS} conditions. Check condition_column."
        )


def _metrics(
    table: pd.DataFrame, cells: pd.DataFrame, design: list[str], features: Sequence[str] | None
) -> tuple[list[str], dict[str, str]]:
    if features:
        metrics = list(dict.fromkeys(columns.find_column(table, name) for name in features))
        for name in metrics:
            if table[name].dtype.kind not in "fiu":
                raise InputError(f"The feature '{name}' does not hold numbers.")
        return metrics, {}
    left_out = columns.left_out_columns(table, ignore=design)
    metrics = [name for name in table.columns if name not in left_out]
    # A dose or an exposure time has one value per sample, and would give the condition away.
    samples = cells.groupby([c for c in cells if c in ("condition", "replicate", "well", "image")])
    sample = samples.ngroup().to_numpy()
    first = np.unique(sample, return_index=True)[1][sample]
    if len(cells) >= 2 * samples.ngroups:
        shared = [name for name in metrics if _equals_itself_at(table[name], first)]
        if len(shared) < len(metrics):
            left_out |= dict.fromkeys(shared, "the same for all cells of a sample")
    metrics = [name for name in metrics if name not in left_out]
    if not metrics:
        reasons = "; ".join(f"{name} ({why})" for name, why in list(left_out.items())[:12])
        raise InputError(f"The table has no column that measures the cells: {reasons}.")
    return metrics, left_out


def _equals_itself_at(column: pd.Series, positions: NDArray) -> bool:
    values = column.to_numpy(float, na_value=np.nan)
    return np.array_equal(values, values[positions], equal_nan=True)
