#!/bin/sh
# Makes the secrets that do not exist yet. The admin's key stands apart, where no service can read it.
set -eu
secrets=$1 keys=$2

make_once() {
    [ -s "$1" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$1"
}

make_once "$secrets/service-secret"
make_once "$secrets/postgres-password"
make_once "$keys/admin-key"
corral keys hash <"$keys/admin-key" >"$secrets/admin-key-sha256"
echo "To read the admin's key: docker compose run --rm secrets cat /keys/admin-key"
