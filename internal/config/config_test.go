package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-cdc/millrace/internal/config"
	"github.com/millrace-cdc/millrace/plugin"
)

type props = map[string]string

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestConnectorFilesReadAlikeHoweverTheyAreSaved(t *testing.T) {
	const want = `map[name:é😀 tasks.max:2 topics:a,b]`
	for name, clean := range map[string]string{
		"plain.properties":   "# a comment\n! another\n\nname = é😀\ntasks.max:2\ntopics a,\\\n    b",
		"escaped.properties": "name=\\u00e9\\uD83D\\uDE00\ntasks\\.max=2\ntopics=a,b\n",
		"flat.json":          "{\"name\": \"é😀\",\n \"tasks.max\": 2, \"topics\": \"a,b\", \"gone\": null}\n",
		"NESTED.JSON":        "{\"name\": \" é😀 \",\n \"config\": {\"tasks.max\": \"2\", \"topics\": \"a,b\"}}\n",
	} {
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		for form, text := range map[string]string{"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16} {
			got, err := config.ReadConnector(write(t, t.TempDir(), name, text))
			if err != nil || fmt.Sprint(got.Config) != want {
				t.Errorf("%s as %s: %v, %v", name, form, got, err)
			}
		}
	}
}

func TestPropertiesInJavasOwnEncoding(t *testing.T) {
	got, err := config.ReadProperties(write(t, t.TempDir(), "w", "password=s\xe9same\nkept=${topic} \nslashes=\\\\uD83D\\\\uDE00\n"))
	if want := `map[kept:${topic}  password:sésame slashes:\uD83D\uDE00]`; err != nil || fmt.Sprint(got) != want {
		t.Fatalf("%q, %v", got, err)
	}
}

func TestUnreadableFilesNameTheCauseAndNoSecret(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"cut.json":        {`{"password": "hunter22"`, "not valid JSON"},
		"comma.json":      {"{\n\"password\": \"hunter22\"\n\"name\": \"a\"}", "line 3: not valid JSON"},
		"list.json":       {`{"topics": ["hunter22"]}`, "topics: is a JSON array"},
		"array.json":      {`["hunter22"]`, "must be a JSON object"},
		"names.json":      {`{"name": "a", "config": {"name": "b"}}`, "make them equal"},
		"json.properties": {`{"password": "hunter22"}`, "ends in .json"},
		"path.properties": {`password=hunter22\users`, `write \\ for one`},
	} {
		_, err := config.ReadConnector(write(t, t.TempDir(), name, c.text))
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || !strings.Contains(got, name) || strings.Contains(got, "hunter22") {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestProvidersReadOnlyWhatIsAllowed(t *testing.T) {
	inside, outside := t.TempDir(), t.TempDir()
	write(t, inside, "db", "password=in")
	write(t, outside, "db", "password=out")
	if err := os.Symlink(filepath.Join(outside, "db"), filepath.Join(inside, "link")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("DB_PASSWORD", "allowed")
	t.Setenv("XDB_PASSWORD", "other")
	providers := config.DeclareProviders(plugin.NewOptions(props{
		"config.providers":            "file,dir,env,anyfile,anyenv",
		"config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider", "config.providers.file.param.allowed.paths": inside,
		"config.providers.dir.class": "DirectoryConfigProvider", "config.providers.dir.param.allowed.paths": inside,
		"config.providers.env.class": "EnvVarConfigProvider", "config.providers.env.param.allowlist.pattern": "DB_.*",
		"config.providers.anyfile.class": "FileConfigProvider", "config.providers.anyenv.class": "EnvVarConfigProvider",
	}))
	const refused = "is not allowed"
	for text, want := range map[string][2]string{ // from a file, over REST
		"${file:" + inside + "/db:password}-${env:DB_PASSWORD}":                {"in-allowed", "in-allowed"},
		"${dir:" + inside + ":db}":                                             {"password=in", "password=in"},
		"${topic} ${other:a:b}":                                                {"${topic} ${other:a:b}", "${topic} ${other:a:b}"},
		"${file:" + outside + "/db:password}":                                  {refused, refused},
		"${file:" + outside + "/absent:password}":                              {refused, refused},
		"${file:" + inside + "/link:password}":                                 {refused, refused},
		"${file:" + inside + "/../" + filepath.Base(outside) + "/db:password}": {refused, refused},
		"${dir:" + inside + ":../db}":                                          {"name of a file", "name of a file"},
		"${env:XDB_PASSWORD}":                                                  {refused, refused},
		"${anyfile:" + outside + "/db:password}":                               {"out", refused},
		"${anyenv:XDB_PASSWORD}":                                               {"other", refused},
		"${file:" + inside + "/db:pasword}":                                    {"has no key", "has no key"},
	} {
		for i, trust := range []config.Trust{config.FromFile, config.FromREST} {
			resolved, faults := providers.Resolve(props{"k": text}, trust)
			if got := resolved.Config["k"]; len(faults) == 0 && got != want[i] || len(faults) > 0 && !strings.Contains(faults.Error(), want[i]) {
				t.Errorf("%s with trust %v: %q, %v", text, trust, got, faults)
			}
		}
	}
}
