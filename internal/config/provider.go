package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-cdc/millrace/internal/java"
	"github.com/millrace-cdc/millrace/plugin"
)

const providerPackage = "org.apache.kafka.common.config.provider."

// placeholder is ${alias:[path:]key}.
var placeholder = regexp.MustCompile(`\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}`)

// Trust says who wrote a config, which decides what it may make the worker read.
type Trust bool

const (
	// FromFile is a config that whoever runs the worker gave it.
	FromFile Trust = true
	// FromREST is a config that arrived over the network.
	FromREST Trust = false
)

type provider interface {
	get(path, key string, trust Trust) (string, error)
}

// Providers are a worker's config providers, by alias.
type Providers map[string]provider

// DeclareProviders reads config.providers and each provider's options.
func DeclareProviders(o *plugin.Options) Providers {
	providers := Providers{}
	for _, alias := range o.List("config.providers", "", "Aliases of the providers that fill in `${alias:[path:]key}` placeholders. "+
		"Each needs `config.providers.ALIAS.class`: FileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider.") {
		sub := o.Sub("config.providers." + alias + ".")
		class := sub.String("class", "", "The provider's class.", plugin.Required)
		switch strings.TrimPrefix(class, providerPackage) {
		case "FileConfigProvider":
			providers[alias] = fileProvider{declareAllowedPaths(sub)}
		case "DirectoryConfigProvider":
			providers[alias] = directoryProvider{declareAllowedPaths(sub)}
		case "EnvVarConfigProvider":
			providers[alias] = declareEnvProvider(sub)
		default:
			sub.Fault("class", "%q is not built in: use %sFileConfigProvider, DirectoryConfigProvider or EnvVarConfigProvider", class, providerPackage)
			sub.Prefixed("param.", "The provider's settings.")
		}
	}
	return providers
}

// Resolved is a config with its placeholders filled in.
type Resolved struct {
	Config map[string]string
	// Values maps what the providers gave to the placeholders that asked for it.
	Values map[string]string
}

// Resolve reads the providers afresh. Text that names no provider, such as ${topic}, stays as it is.
func (p Providers) Resolve(config map[string]string, trust Trust) (Resolved, plugin.Faults) {
	resolved := Resolved{Config: make(map[string]string, len(config)), Values: map[string]string{}}
	var faults plugin.Faults
	for _, key := range slices.Sorted(maps.Keys(config)) {
		resolved.Config[key] = placeholder.ReplaceAllStringFunc(config[key], func(text string) string {
			parts := placeholder.FindStringSubmatch(text)
			provider, known := p[parts[1]]
			if !known {
				return text
			}
			value, err := provider.get(parts[2], parts[3], trust)
			if err != nil {
				faults.Add(key, "%s cannot be filled in: %v", text, err)
				return text
			}
			resolved.Values[value] = text
			return value
		})
	}
	return resolved, faults
}

// allowedPaths confines a provider. With none, it reads anything for a file config and nothing for a REST one.
type allowedPaths struct {
	key   string
	roots []string
}

func declareAllowedPaths(o *plugin.Options) allowedPaths {
	const key = "param.allowed.paths"
	return allowedPaths{o.Key(key), o.List(key, "", "The files and folders that the provider may read.")}
}

// check compares real paths, so that neither .. nor a link leads out.
func (a allowedPaths) check(path string, trust Trust) error {
	if len(a.roots) == 0 && trust == FromFile {
		return nil
	}
	for _, root := range a.roots {
		if relative, err := filepath.Rel(realPath(root), realPath(path)); err == nil && filepath.IsLocal(relative) {
			return nil
		}
	}
	return fmt.Errorf("the path is not allowed: add it, or a folder above it, to %s in the worker's config", a.key)
}

// realPath resolves links as far as the path exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		resolved, _ = filepath.Abs(resolved)
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}

type fileProvider struct{ allowed allowedPaths }

func (f fileProvider) get(path, key string, trust Trust) (string, error) {
	if err := f.allowed.check(path, trust); err != nil {
		return "", err
	}
	props, err := ReadProperties(path)
	if err != nil {
		return "", err
	}
	value, ok := props[key]
	if !ok {
		return "", fmt.Errorf("the file has no key %q", key)
	}
	return value, nil
}

type directoryProvider struct{ allowed allowedPaths }

func (d directoryProvider) get(path, key string, trust Trust) (string, error) {
	if key != filepath.Base(key) {
		return "", errors.New("the key must be the name of a file in the folder")
	}
	path = filepath.Join(path, key)
	if err := d.allowed.check(path, trust); err != nil {
		return "", err
	}
	text, err := ReadText(path)
	return string(text), err
}

type envProvider struct {
	key     string
	allowed *java.Regex
}

func declareEnvProvider(o *plugin.Options) envProvider {
	const key = "param.allowlist.pattern"
	p := envProvider{key: o.Key(key)}
	if pattern := o.String(key, "", "The names of the variables that the provider may read."); pattern != "" {
		var err error
		if p.allowed, err = java.CompileRegex(pattern); err != nil {
			o.Fault(key, "%v", err)
		}
	}
	return p
}

func (e envProvider) allows(name string, trust Trust) bool {
	if e.allowed == nil {
		return trust == FromFile
	}
	allowed, _ := e.allowed.Matches(name) // a pattern that times out allows nothing
	return allowed
}

func (e envProvider) get(path, name string, trust Trust) (string, error) {
	if path != "" {
		return "", errors.New("a variable has no path: write ${alias:NAME}")
	}
	if !e.allows(name, trust) {
		return "", fmt.Errorf("the variable is not allowed: make %s in the worker's config match it", e.key)
	}
	value, ok := os.LookupEnv(name)
	if !ok {
		return "", errors.New("the variable is not set")
	}
	return value, nil
}
