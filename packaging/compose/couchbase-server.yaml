# A Couchbase Server with the bucket "loans", for couchbase.yaml and sql.yaml.
services:
  couchbase:
    image: couchbase:community-7.6.2
    network_mode: service:kafka
    healthcheck:
      # It is healthy once the bucket exists, which this check brings about.
      test:
        - CMD-SHELL
        - >-
          login="--cluster 127.0.0.1 --username Administrator --password Change-me-1";
          couchbase-cli cluster-init --cluster 127.0.0.1 --cluster-username Administrator --cluster-password Change-me-1 --services data --cluster-ramsize 512;
          couchbase-cli bucket-create $$login --bucket loans --bucket-type couchbase --bucket-ramsize 256 --bucket-replica 0 --wait;
          couchbase-cli collection-manage $$login --bucket loans --create-scope library;
          couchbase-cli collection-manage $$login --bucket loans --create-collection library.loans;
          couchbase-cli bucket-list $$login | grep -qx loans
      interval: 10s
      timeout: 60s
      retries: 30
