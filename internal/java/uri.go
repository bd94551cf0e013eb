package java

import (
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// URI has the parts that java.net.URI finds in a text. It follows RFC 2396, which net/url does not:
// a space is an error, and an authority that is no host name is allowed but has no host.
type URI struct {
	Scheme, Host, Path, Query, Fragment URIPart
	Port                                int32 // -1 if there is none
}

// URIPart is a part of a URI, still escaped. One that is present may be empty.
type URIPart struct {
	Raw     string
	Present bool
}

// The marks that each part may have, besides letters, digits and escapes.
const (
	userMarks      = "_-!.~'()*;:&=+$,"
	authorityMarks = userMarks + "@"
	pathMarks      = authorityMarks + "/"
	anyMarks       = pathMarks + "?[]"
)

var errURI = errors.New("the text is not a valid URL")

// ParseURI reads a URI as its constructor does. The error does not quote the text.
func ParseURI(text string) (URI, error) {
	u := URI{Port: -1}
	text, u.Fragment.Raw, u.Fragment.Present = strings.Cut(text, "#")
	if !u.readBeforeFragment(text) || !isURIText(u.Fragment.Raw, anyMarks) {
		return u, errURI
	}
	return u, nil
}

func (u *URI) readBeforeFragment(text string) bool {
	if at := strings.IndexAny(text, ":/?"); at >= 0 && text[at] == ':' {
		if !isASCIILetter(rune(text[0])) || !isAlphanumericOr(text[:at], "+-.") {
			return false
		}
		if u.Scheme, text = (URIPart{text[:at], true}), text[at+1:]; !strings.HasPrefix(text, "/") {
			return text != "" && isURIText(text, anyMarks) // opaque, such as mailto:a@b
		}
	}
	text, u.Query.Raw, u.Query.Present = strings.Cut(text, "?")
	if rest, found := strings.CutPrefix(text, "//"); found {
		authority, _, _ := strings.Cut(rest, "/")
		if rest == "" && !u.Query.Present && !u.Fragment.Present || !u.readServer(authority) && !isURIText(authority, authorityMarks) {
			return false
		}
		text = rest[len(authority):]
	}
	u.Path = URIPart{text, true}
	return isURIText(text, pathMarks) && isURIText(u.Query.Raw, anyMarks)
}

// readServer reads [user@]host[:port].
func (u *URI) readServer(authority string) bool {
	user, host, hasUser := strings.Cut(authority, "@")
	if !hasUser {
		user, host = "", authority
	}
	port := int64(-1)
	if at := strings.LastIndexAny(host, ":]"); at >= 0 && host[at] == ':' {
		if digits := host[at+1:]; digits != "" {
			n, err := strconv.ParseUint(digits, 10, 31)
			if err != nil {
				return false
			}
			port = int64(n)
		}
		host = host[:at]
	}
	if !isURIText(user, userMarks) || !isHost(host) {
		return false
	}
	u.Host, u.Port = URIPart{host, true}, int32(port)
	return true
}

func isHost(host string) bool {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		address, err := netip.ParseAddr(host[1 : len(host)-1])
		return err == nil && address.Is6()
	}
	labels, octets, last := 0, 0, ""
	for last = range strings.SplitSeq(strings.TrimSuffix(host, "."), ".") {
		if last == "" || last[0] == '-' || last[len(last)-1] == '-' || !isAlphanumericOr(last, "-") {
			return false
		}
		if labels++; isASCIIDigit(rune(last[0])) {
			if _, err := strconv.ParseUint(last, 10, 8); err == nil {
				octets++
			}
		}
	}
	return labels == 1 || isASCIILetter(rune(last[0])) || labels == 4 && octets == 4 && !strings.HasSuffix(host, ".")
}

func isAlphanumericOr(s, marks string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return !isASCIILetter(c) && !isASCIIDigit(c) && !strings.ContainsRune(marks, c) })
}

func isURIText(s, marks string) bool {
	for i, c := range s {
		switch {
		case c == '%':
			if len(s) < i+3 || strings.Trim(s[i+1:i+3], "0123456789abcdefABCDEF") != "" {
				return false
			}
		case c > unicode.MaxASCII:
			if unicode.IsControl(c) || unicode.Is(unicode.Z, c) {
				return false
			}
		case !isASCIILetter(c) && !isASCIIDigit(c) && strings.IndexByte(marks, byte(c)) < 0:
			return false
		}
	}
	return true
}

// UnescapeURI decodes the escapes in a part of a URI, which are UTF-8. A host in brackets has none.
func UnescapeURI(raw string) string {
	text, err := url.PathUnescape(raw)
	if err != nil || text == raw {
		return raw
	}
	return string(AppendUTF8(nil, []byte(text)))
}
