#!/usr/bin/env bash
# Copies the libraries and their licences out of the packages that package-lock.json pins, so that a build needs no Node.js.
set -euo pipefail
cd "$(dirname "$0")"
to="${1:-assets/vendor}"
cp node_modules/echarts/dist/echarts.esm.min.js "$to/echarts.js"
grep -v '^//# sourceMappingURL=' node_modules/preact/dist/preact.mjs >"$to/preact.js"
for library in echarts preact; do echo "export * from \"$library\";" >"$to/$library.d.ts"; done
(cd node_modules && tail -n +1 echarts/{NOTICE,LICENSE,licenses/LICENSE-d3} zrender/LICENSE tslib/LICENSE.txt preact/LICENSE) \
  >"$to/LICENSES.txt"
