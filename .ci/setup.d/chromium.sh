#!/bin/sh
# Debian's Chromium, for the tests of the web page.
set -eu

command -v chromium >/dev/null && exit 0

apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 chromium
