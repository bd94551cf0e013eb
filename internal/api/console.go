package api

import (
	"net/http"

	"github.com/millrace-cdc/millrace/plugin"
)

// Console puts the web console in front of Connect's API, to which it passes the requests that are not its own.
type Console func(rest http.Handler) http.Handler

func declareConsole(o *plugin.Options) bool {
	return o.Bool("millrace.console.enable", true, "Whether `listeners` serve the web console, in which whoever may use the REST API can also read topics and run SQL.")
}

// SetConsole gives the API's listeners a console, under their checks. It comes before [Server.Serve].
func (s *Server) SetConsole(console Console) { s.console = console }

// ConsoleURL returns where a browser on this machine finds the console, or "" if it is switched off.
func (s *Server) ConsoleURL() string {
	if !s.settings.console {
		return ""
	}
	return s.URL() + "/console/"
}

func (s *Server) withConsole(role role, h http.Handler) http.Handler {
	if role != apiRole || s.console == nil || !s.settings.console {
		return h
	}
	return s.console(h)
}
