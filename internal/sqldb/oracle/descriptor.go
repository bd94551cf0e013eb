package oracle

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// node is a part of a connect descriptor: (NAME=value) or (NAME=(…)(…)).
type node struct {
	name, value string
	children    []*node
}

// maxNesting is more than any descriptor that Oracle documents has.
const maxNesting = 8

var (
	nodeStart = regexp.MustCompile(`^\s*\(\s*(\w{1,64})\s*=\s*`)
	nodeEnd   = regexp.MustCompile(`^\s*(?:"([^"]*)"|([^()"]*))\s*\)`)
)

// parseNode returns nil if text does not start with a node.
func parseNode(text string, depth int) (_ *node, rest string) {
	start := nodeStart.FindStringSubmatch(text)
	if start == nil || depth > maxNesting {
		return nil, ""
	}
	n, rest := &node{name: strings.ToUpper(start[1])}, text[len(start[0]):]
	for strings.HasPrefix(rest, "(") {
		var child *node
		if child, rest = parseNode(rest, depth+1); child == nil {
			return nil, ""
		}
		n.children, rest = append(n.children, child), strings.TrimSpace(rest)
	}
	end := nodeEnd.FindStringSubmatch(rest)
	if end == nil {
		return nil, ""
	}
	n.value = end[1] + strings.TrimSpace(end[2])
	return n, rest[len(end[0]):]
}

// all returns the nodes of that name at any depth, n included.
func (n *node) all(name string) (found []*node) {
	if n.name == name {
		return []*node{n}
	}
	for _, child := range n.children {
		found = append(found, child.all(name)...)
	}
	return found
}

// get returns the value of the first node of that name, or "".
func (n *node) get(name string) string {
	if found := n.all(name); len(found) > 0 {
		return found[0].value
	}
	return ""
}

// String writes the node as a listener reads it.
func (n *node) String() string {
	text := "(" + n.name + "=" + n.value
	for _, child := range n.children {
		text += child.String()
	}
	return text + ")"
}

func branch(name string, children ...*node) *node { return &node{name: name, children: children} }
func leaf(name, value string) *node               { return &node{name: name, value: value} }

var (
	hostAndPort = regexp.MustCompile(`^(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$`)
	sidForm     = regexp.MustCompile(`^(?://)?(.+:\d+):([\w$#.-]+)$`)
	easyForm    = regexp.MustCompile(`^(?:(?i:(tcps?)):)?(?://)?([^/]+)/([\w$#.-]+)(?::(\w+))?(?:/([\w$#.-]+))?$`)
)

// parseShort reads host:port:SID, and [tcps:]//host,host:port/service[:server][/instance]. It returns nil for anything else.
func parseShort(text string) *node {
	protocol, hosts, target := "tcp", "", branch("CONNECT_DATA")
	if parts := sidForm.FindStringSubmatch(text); parts != nil {
		hosts, target.children = parts[1], []*node{leaf("SID", parts[2])}
	} else if parts := easyForm.FindStringSubmatch(text); parts != nil {
		if hosts = parts[2]; parts[1] != "" {
			protocol = parts[1]
		}
		for i, name := range []string{"SERVICE_NAME", "SERVER", "INSTANCE_NAME"} {
			if parts[3+i] != "" {
				target.children = append(target.children, leaf(name, parts[3+i]))
			}
		}
	} else {
		return nil
	}
	description := branch("DESCRIPTION", target)
	var waiting []*node // a host without a port has that of the next host that has one
	for _, host := range strings.FieldsFunc(hosts, func(r rune) bool { return r == ',' || r == ';' }) {
		parts := hostAndPort.FindStringSubmatch(strings.TrimSpace(host))
		if parts == nil {
			return nil
		}
		port := leaf("PORT", "")
		description.children = append(description.children, branch("ADDRESS", leaf("PROTOCOL", protocol), leaf("HOST", parts[1]+parts[2]), port))
		if waiting = append(waiting, port); parts[3] != "" {
			for _, port := range waiting {
				port.value = parts[3]
			}
			waiting = nil
		}
	}
	return description
}

const maxAdminFile = 4 << 20

func readAdminFile(folder, name string) (string, error) {
	path := filepath.Join(folder, name)
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxAdminFile {
		return "", errors.New(path + " is not a plain file of at most 4 MiB")
	}
	text, err := os.ReadFile(path)
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

var (
	comment    = regexp.MustCompile(`(?m)(^|\s)#.*$`)
	entryStart = regexp.MustCompile(`(?m)^([\w.$-]+(?:\s*,\s*[\w.$-]+)*)\s*=`)
)

// lookUp finds an alias in the text of tnsnames.ora. An entry starts at the start of a line.
func lookUp(names, alias string) *node {
	names = comment.ReplaceAllString(names, "")
	for _, at := range entryStart.FindAllStringSubmatchIndex(names, -1) {
		for name := range strings.SplitSeq(names[at[2]:at[3]], ",") {
			if strings.EqualFold(strings.TrimSpace(name), alias) {
				found, _ := parseNode(names[at[1]:], 0)
				return found
			}
		}
	}
	return nil
}
