#!/bin/sh
# Writes the program that the Phoronix Test Suite runs. It downloads nothing: scops must already be on PATH.

if ! command -v scops >~/scops-path || ! command -v python3 >/dev/null; then
  echo "ERROR: scops and python3 must be on PATH. Activate the environment that scops is installed in."
  echo 1 >~/install-exit-status
  exit 1
fi

cat >~/result_line.py <<'END'
"""Reads the JSON of `scops bench` or `qualify`, and prints the line that results-definition.xml looks for."""

import json
import sys
from decimal import Decimal

answer = json.loads(sys.stdin.read() or "{}")
row = (answer.get("results") or [answer])[0]
if answer.get("format") == "scops qualify":
    row = {"valid": answer["passed"], "error": answer.get("error"), "value": row["ns_per_day"], "unit": "ns/day"}
if not row.get("valid"):
    sys.exit(f"scops gave no valid figure: {row.get('error') or answer.get('skipped') or 'it was stopped'}")
unit = row["unit"].replace("\N{MICRO SIGN}", "u")
print(f"Result in {unit}: {Decimal(repr(row['value'])):f}")
END

cat >~/scops <<'END'
#!/bin/sh
cd ~ || exit 1
if [ "$1" = qualify ]; then
  set -- "$@" ${SCOPS_PTS_SECONDS:+--seconds "$SCOPS_PTS_SECONDS"}
else
  set -- bench "$@"
fi
"$(cat scops-path)" "$@" ${SCOPS_PTS_DEVICE:+--device "$SCOPS_PTS_DEVICE"} --json >result.json 2>"$LOG_FILE"
python3 result_line.py <result.json >>"$LOG_FILE" 2>&1
echo $? >test-exit-status
"$(cat scops-path)" --version | cut -d ' ' -f 2 >pts-test-version
END
chmod +x ~/scops
echo 0 >~/install-exit-status
