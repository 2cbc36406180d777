"""What tests of every protocol ask of runs and of the installed command."""

import subprocess
import sys
from pathlib import Path

from pandas.testing import assert_frame_equal

COMMAND = str(Path(sys.executable).with_name("recdrift"))


def recdrift(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)


def assert_same_tables(one, other):
    assert one.table_names == other.table_names
    for name in one.table_names:
        assert_frame_equal(one.table(name), other.table(name), check_exact=True, obj=name)


def arm_rows(run, table, arm):
    return run.table(table).query("arm == @arm").drop(columns="arm").reset_index(drop=True)


def values(run, metric, group="all"):
    """Rounds by (arm, seed)."""
    rows = run.metrics.query("metric == @metric and group == @group")
    return rows.pivot(index="round", columns=["arm", "seed"], values="value")
