//go:build integration

package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/millrace-cdc/millrace/test/rig"
)

// The README's commands, on free ports.
func TestPostgresExample(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"standalone", "dev"} {
		t.Run(command, func(t *testing.T) {
			dir := t.TempDir()
			rig.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join(rig.Root(t), "examples", "postgres"))))
			read := func(name string) string {
				text, err := os.ReadFile(filepath.Join(dir, name))
				rig.Must(t, err)
				return string(text)
			}
			shop, warehouse := servers.Postgres(t).NewDatabase(t), servers.Postgres(t).NewDatabase(t)
			shop.Exec(t, read("shop.sql"))

			args := []string{"dev", "--kafka-port", "0", "--port", "0", "--registry-port", "0", "--worker"}
			if command == "standalone" {
				args = []string{command}
				worker := fmt.Sprintf("%s\nbootstrap.servers=%s\nlisteners=http://%s\n", read("worker.properties"), servers.Kafka(t).Addr, rig.FreeAddr(t))
				rig.Must(t, os.WriteFile(filepath.Join(dir, "worker.properties"), []byte(worker), 0o600))
			}
			cmd := rig.Millrace(t, append(args, "worker.properties", "orders-source.properties", "orders-sink.properties")...)
			login := shop.ConnectionProps()
			cmd.Dir, cmd.Env = dir, append(os.Environ(), "SHOP_URL="+shop.JDBCURL(), "WAREHOUSE_URL="+warehouse.JDBCURL(),
				"DB_USER="+login["connection.user"], "DB_PASSWORD="+login["connection.password"])
			worker, conn := rig.Start(t, "millrace", cmd), warehouse.Connect(t)
			await := func(want string) {
				worker.Eventually(t, "the copy", func() error {
					var got string
					err := conn.QueryRow(t.Context(), "SELECT string_agg(concat_ws(' ', id, product, amount::numeric(10, 2)), ', ' ORDER BY id) FROM orders").Scan(&got)
					if err == nil && got != want {
						return fmt.Errorf("it has %s, want %s", got, want)
					}
					return err
				})
			}
			await("1 rye flour 3.40, 2 rolled oats 2.20")
			shop.Exec(t, "UPDATE orders SET amount = 9.99, updated_at = now() WHERE id = 1")
			await("1 rye flour 9.99, 2 rolled oats 2.20")
			if code := worker.Stop(t); code != 0 {
				t.Errorf("the worker exited with code %d", code)
			}
		})
	}
}
