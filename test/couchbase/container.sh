#!/usr/bin/env bash
# Runs the Couchbase tests that suit any server on Couchbase Server in Docker.
set -euo pipefail
cd "$(dirname "$0")/../.."

image=${COUCHBASE_IMAGE:-couchbase:community-7.6.2}
user=Administrator password=millrace-test bucket=shop

# Clients take the ports from the cluster map, so they must be the usual ones.
container=$(docker run --detach --rm --publish 127.0.0.1:8091:8091 --publish 127.0.0.1:11210:11210 "$image")
trap 'docker stop "$container" >/dev/null' EXIT

cli() { docker exec "$container" couchbase-cli "$@" --cluster 127.0.0.1; }

tries=0
until cli cluster-init --cluster-username "$user" --cluster-password "$password" --services data --cluster-ramsize 512; do
  if ((++tries == 60)); then
    echo "Couchbase Server did not start" >&2
    exit 1
  fi
  sleep 2
done
cli bucket-create --username "$user" --password "$password" \
  --bucket "$bucket" --bucket-type couchbase --bucket-ramsize 256 --bucket-replica 0 --wait

MILLRACE_TEST_COUCHBASE_URL="couchbase://$user:$password@127.0.0.1:11210/$bucket" \
  go test -tags integration -count=1 -run TestAnyServer ./test/couchbase
