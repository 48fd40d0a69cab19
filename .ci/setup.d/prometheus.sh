#!/bin/sh
# Debian's Prometheus and Alertmanager. The tests start their own, on loopback.
set -eu

command -v prometheus >/dev/null && command -v prometheus-alertmanager >/dev/null && exit 0

# The packages would otherwise start services that listen on every address.
if [ ! -e /usr/sbin/policy-rc.d ]; then
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    trap 'rm /usr/sbin/policy-rc.d' EXIT
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 \
    prometheus prometheus-alertmanager
