package config_test

import (
	"testing"

	"github.com/millrace-cdc/millrace/internal/config"
)

func TestPasswordsInURLsAreMasked(t *testing.T) {
	for url, want := range map[string]string{
		"https://key:a/b+c@registry/x":                "https://key:[hidden]@registry/x",
		"https://key:12b/c@one,https://key:p@ss@two":  "https://key:[hidden]@one,https://key:[hidden]@two",
		"jdbc:postgresql://db:5432/shop?user=ann@x":   "jdbc:postgresql://db:5432/shop?user=ann@x",
		"jdbc:postgresql://[::1]:5432/shop?user=a@x":  "jdbc:postgresql://[::1]:5432/shop?user=a@x",
		"jdbc:postgresql://a:1,b:2/shop?user=a@x":     "jdbc:postgresql://a:1,b:2/shop?user=a@x",
		"jdbc:mysql://db/shop?password2=x&useSSL=yes": "jdbc:mysql://db/shop?password2=[hidden]&useSSL=yes",
	} {
		if got := config.NewSecrets(nil, nil).MaskValue("url", url); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
