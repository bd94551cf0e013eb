#!/usr/bin/env bash
# Runs the Oracle tests on Oracle Database Free in Docker. Running it accepts the image's licence.
set -euo pipefail
cd "$(dirname "$0")/../.."

image=${ORACLE_IMAGE:-gvenzl/oracle-free:23-slim-faststart}
user=millrace password=millrace_test

container=$(docker run --detach --rm --publish 127.0.0.1::1521 \
  --env ORACLE_RANDOM_PASSWORD=yes --env APP_USER="$user" --env APP_USER_PASSWORD="$password" "$image")
trap 'docker stop "$container" >/dev/null' EXIT

tries=0
until [[ $(docker logs "$container" 2>&1) == *"DATABASE IS READY TO USE"* ]]; do
  if ((++tries == 150)); then
    echo "Oracle did not start" >&2
    exit 1
  fi
  sleep 2
done

MILLRACE_TEST_ORACLE_URL="jdbc:oracle:thin:$user/$password@//$(docker port "$container" 1521/tcp)/FREEPDB1" \
  go test -tags integration -count=1 -p 1 -timeout 60m ./test/oracle ./test/roundtrip
