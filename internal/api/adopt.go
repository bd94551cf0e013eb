package api

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-cdc/millrace/plugin"
)

// Adoption is what the config of a Java worker lacks for its REST API.
type Adoption struct {
	// Lines are the options to add.
	Lines map[string]string
	// Required says that the worker does not start without them. Otherwise it would listen on loopback alone.
	Required bool
	// Config reads as the config will with those lines, though it needs no file of users. No worker may run on it.
	Config map[string]string
}

// Adopt finds the lines with which the REST API is reached as Java's is, behind a password.
func Adopt(config map[string]string) Adoption {
	a := Adoption{Lines: map[string]string{}, Config: maps.Clone(config)}
	o := plugin.NewOptions(config)
	listeners := slices.Concat(declareAPIListeners(o), declareSQLListeners(o), parseListeners(o, adminListenersKey, adminRole, o.List(adminListenersKey, "", "")))
	given := func(key string) bool { return strings.TrimSpace(config[key]) != "" }
	if !given(listenersKey) && !given("rest.host.name") {
		a.Lines[listenersKey] = "http://:" + strconv.Itoa(listeners[0].port)
	}
	if given(usersKey) {
		return a
	}
	if extensions := o.List(extensionsKey, "", ""); slices.ContainsFunc(extensions, isBasicAuthExtension) {
		a.Required, a.Config[extensionsKey] = true, strings.Join(slices.DeleteFunc(extensions, isBasicAuthExtension), ",")
	} else if given(authKey) {
		return a
	}
	if slices.ContainsFunc(listeners, func(l listener) bool { return !l.loopback() }) && !certifiesAll(config) {
		a.Required = true
	}
	if a.Required || len(a.Lines) > 0 {
		a.Lines[authKey], a.Lines[usersKey], a.Config[authKey] = "basic", "/etc/millrace/users.properties", "none"
	}
	return a
}

func certifiesAll(config map[string]string) bool {
	return !slices.ContainsFunc(Declare(plugin.NewOptions(config)).listeners, func(l listener) bool {
		return !l.loopback() && !l.certified && l.role != monitorRole
	})
}

func isBasicAuthExtension(class string) bool {
	return strings.HasSuffix(class, "BasicAuthSecurityRestExtension")
}
