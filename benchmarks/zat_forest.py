"""The peer of `detect`: zat and pandas read the log, and a 25-tree forest judges each flow.

It reads only the columns that it uses, and fits on 10,000 rows, which takes a few milliseconds.
"""

import gzip
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from zat.json_log_to_dataframe import JSONLogToDataFrame
from zat.log_to_dataframe import LogToDataFrame

COUNTS = ["orig_bytes", "resp_bytes", "orig_pkts", "resp_pkts", "orig_ip_bytes", "resp_ip_bytes"]
COLUMNS = ["id.orig_h", "id.resp_p", "proto", "duration", "conn_state", "label", *COUNTS]


def read(path: Path) -> pd.DataFrame:
    if path.is_dir():
        return pd.concat(read(file) for file in sorted(path.iterdir()))
    if path.suffix == ".gz":  # zat reads only plain files
        with tempfile.NamedTemporaryFile() as plain, gzip.open(path) as packed:
            shutil.copyfileobj(packed, plain, 1 << 20)
            plain.flush()
            return read(Path(plain.name))
    if path.suffix == ".json":
        return JSONLogToDataFrame().create_dataframe(str(path))
    return LogToDataFrame().create_dataframe(str(path), usecols=list(COLUMNS))


def flagged_hosts(log: pd.DataFrame) -> pd.Series:
    columns = [log[name].to_numpy("float32", na_value=0) for name in (*COUNTS, "id.resp_p")]
    columns += [log[name].astype("category").cat.codes for name in ("proto", "conn_state")]
    lasted = log["duration"]  # plain seconds from JSON
    columns.append((lasted.dt.total_seconds() if lasted.dtype.kind == "m" else lasted).fillna(0))
    rows = np.column_stack([np.asarray(column, "float32") for column in columns])
    lesson = slice(None, None, len(rows) // 10_000 + 1)
    forest = RandomForestClassifier(25, n_jobs=-1, random_state=0)
    forest.fit(rows[lesson], log["label"][lesson] == "malicious")
    return log["id.orig_h"][forest.predict(rows)].value_counts().head(10)


if __name__ == "__main__":
    print(flagged_hosts(read(Path(sys.argv[1]))))
