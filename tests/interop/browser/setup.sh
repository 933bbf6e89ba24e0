# shellcheck shell=bash
# Sourced after scratch.sh: installs Playwright and axe, and tells rig.mjs where everything is.
pins=(playwright-core@1.66.1 axe-core@4.14.1)
BROWSER_PACKAGES=$DSH_CACHE/browser-$(cksum <<<"${pins[*]}" | cut -d' ' -f1)
if [[ ! -e $BROWSER_PACKAGES/package-lock.json ]]; then
  npm install --silent --ignore-scripts --prefix "$BROWSER_PACKAGES" "${pins[@]}"
fi
CHROMIUM=${CHROMIUM:-$(command -v chromium)} || fail "no chromium on the PATH; install it, or set CHROMIUM"
export BROWSER_PACKAGES CHROMIUM SCRATCH=${scratch:?}
