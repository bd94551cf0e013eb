#!/usr/bin/env bash
# Runs the SQL Server tests on SQL Server in Docker. Running it accepts the image's licence.
set -euo pipefail
cd "$(dirname "$0")/../.."

image=${SQLSERVER_IMAGE:-mcr.microsoft.com/mssql/server:2022-latest}
password=Millrace-test-1

container=$(docker run --detach --rm --publish 127.0.0.1::1433 --env ACCEPT_EULA=Y --env MSSQL_SA_PASSWORD="$password" "$image")
trap 'docker stop "$container" >/dev/null' EXIT

tries=0
until docker exec "$container" /opt/mssql-tools18/bin/sqlcmd -C -U sa -P "$password" -Q 'SELECT 1' >/dev/null 2>&1; do
  if ((++tries == 90)); then
    echo "SQL Server did not start" >&2
    exit 1
  fi
  sleep 2
done

MILLRACE_TEST_SQLSERVER_URL="jdbc:sqlserver://$(docker port "$container" 1433/tcp);user=sa;password=$password;trustServerCertificate=true" \
  go test -tags integration -count=1 -p 1 -timeout 60m ./test/sqlserver ./test/roundtrip
