package java

import (
	"strings"
	"unicode"
)

// property returns the class that \p{name} stands for.
func (p *regexParser) property(name string) runeSet {
	var set runeSet
	key, value, keyed := strings.Cut(name, "=")
	bare, prefixed := strings.CutPrefix(name, "Is")
	switch key = strings.ToLower(key); {
	case keyed && (key == "sc" || key == "script"):
		set = script(value)
	case keyed && (key == "gc" || key == "general_category"):
		set = p.category(value)
	case p.category(bare) != nil:
		set = p.category(bare)
	case prefixed && script(bare) != nil:
		set = script(bare)
	case name != "ASCII" && (prefixed || p.flags&unicodeClasses != 0 && p.posixClass(name) != nil):
		set = p.binaryProperty(strings.ToUpper(bare))
	default:
		set = p.posixClass(name)
	}
	if set == nil {
		p.fail(`\p{%s} is not supported: use a POSIX class such as Alpha, a category such as Lu, a script such as IsLatin, or a range`, name)
	}
	return set
}

func script(name string) runeSet {
	for known, table := range unicode.Scripts {
		if strings.EqualFold(known, name) {
			return tables(table)
		}
	}
	return nil
}

func (p *regexParser) category(name string) runeSet {
	if p.flags&ignoreCase != 0 && (name == "Lu" || name == "Ll" || name == "Lt") {
		name = "LC"
	}
	if table := unicode.Categories[name]; table != nil {
		return tables(table)
	}
	return nil
}

func (p *regexParser) posixClass(name string) runeSet {
	if p.flags&ignoreCase != 0 && (name == "Lower" || name == "Upper") {
		name = "Alpha"
	}
	return spans(map[string]string{
		"ASCII": "\x00\x7f", "Alnum": "09AZaz", "Alpha": "AZaz", "Blank": "\t\t  ", "Cntrl": "\x00\x1f\x7f\x7f",
		"Digit": "09", "Graph": "!~", "Lower": "az", "Print": " ~", "Punct": "!/:@[`{~", "Space": "\t\r  ",
		"Upper": "AZ", "XDigit": "09AFaf",
	}[name])
}

func (p *regexParser) binaryProperty(name string) runeSet {
	lower, upper := tables(unicode.Ll, unicode.Other_Lowercase), tables(unicode.Lu, unicode.Other_Uppercase)
	if p.flags&ignoreCase != 0 {
		lower = lower.or(upper).or(tables(unicode.Lt))
		upper = lower
	}
	alphabetic := tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic).or(lower).or(upper)
	switch name {
	case "LOWER", "LOWERCASE":
		return lower
	case "UPPER", "UPPERCASE":
		return upper
	case "ALPHA", "ALPHABETIC":
		return alphabetic
	case "ALNUM":
		return alphabetic.or(tables(unicode.Nd))
	case "WORD":
		return alphabetic.or(tables(unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control))
	case "LETTER":
		return tables(unicode.L)
	case "DIGIT":
		return tables(unicode.Nd)
	case "PUNCT", "PUNCTUATION":
		return tables(unicode.P)
	case "CNTRL", "CONTROL":
		return tables(unicode.Cc)
	case "SPACE", "WHITESPACE", "WHITE_SPACE":
		return tables(unicode.White_Space)
	default:
		return nil
	}
}
