#!/usr/bin/env bash
# CycloneDX's own library, which has its schemas, in build/sbom-validator.
# shellcheck source=scripts/common.sh
. "$(dirname "$0")/common.sh"

rm -rf "$build/sbom-validator"
/usr/bin/python3 -m venv "$build/sbom-validator"
"$build/sbom-validator/bin/pip" install --quiet --cache-dir "$cache/pip" 'cyclonedx-python-lib[json-validation]==8.5.0'
