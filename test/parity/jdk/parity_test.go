//go:build integration

package jdk

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace-cdc/millrace/internal/java/javatime"
	"github.com/millrace-cdc/millrace/test/rig"
)

func TestSameAnswersAsTheJDK(t *testing.T) {
	const rounds, recorded = 2000, 100
	g := generator{rand.New(rand.NewPCG(7, 7))}
	var questions []question
	for range rounds {
		questions = append(questions, slices.Concat(g.times(), g.texts(), g.numbers(), g.math())...)
	}
	askJava(t, questions)
	check(t, questions)
	if os.Getenv("MILLRACE_GOLDEN") == "1" && !t.Failed() {
		var file bytes.Buffer
		text := gzip.NewWriter(&file)
		rig.Must(t, json.NewEncoder(text).Encode(questions[:len(questions)/rounds*recorded]))
		rig.Must(t, text.Close())
		rig.Must(t, os.WriteFile(goldenFile, file.Bytes(), 0o644))
	}
}

func askJava(t *testing.T, questions []question) {
	var input []byte
	for _, q := range questions {
		input = fmt.Appendf(input, "%x,%x,%x,%x\n", q.Op, q.Args[0], q.Args[1], q.Args[2])
	}
	answers := strings.Split(string(rig.Output(t, rig.Java(t, "JdkOracle"), input)), "\n")
	for i := range questions {
		if answers[i] != "-" {
			text, err := hex.DecodeString(answers[i])
			rig.Must(t, err)
			questions[i].Java = new(string(text))
		}
	}
}

func ask(op string, args ...string) question {
	q := question{Op: op}
	copy(q.Args[:], args)
	return q
}

type generator struct{ *rand.Rand }

// pick chooses one of the parts between bars.
func (g generator) pick(choices string) string {
	parts := strings.Split(choices, "|")
	return parts[g.IntN(len(parts))]
}

func (g generator) repeat(most int, choices string) (text string) {
	for range g.IntN(most + 1) {
		text += g.pick(choices)
	}
	return text
}

// damage sometimes replaces, drops or adds a byte of ASCII text.
func (g generator) damage(text string) string {
	if text == "" || g.IntN(3) > 0 {
		return text
	}
	at := g.IntN(len(text))
	return text[:at] + g.pick("|0|1|2|3|4|6|9|-| ") + text[at+g.IntN(2):]
}

const (
	zones = "UTC|GMT|Z|UT|+02:00|-0830|+5|GMT+3|UTC-01:30:15|-00:00|Europe/Paris|America/Los_Angeles|Asia/Tokyo|Australia/Sydney|" +
		"America/New_York|Europe/London|+19:00|Mars/Base|utc|"
	anyParts = "G|GGGG|u|uu|uuuu|y|yy|yyy|yyyy|yyyyy|Y|YY|YYYY|D|DD|DDD|M|MM|MMM|MMMM|MMMMM|LLL|d|dd|ddd|g|Q|QQ|QQQ|QQQQ|w|ww|W|E|EEEE|EEEEE|e|ee|eee|" +
		"c|cc|F|a|B|h|hh|K|k|kk|H|HH|m|mm|s|ss|S|SSS|SSSSSS|A|n|N|VV|V|O|OOOO|X|XX|XXX|XXXX|XXXXX|x|xxx|Z|ZZZZ|ZZZZZ|ppH|pd|[|]|'at'|''|'|#|b"
	dates = "yyyy-MM-dd|yyyyMMdd|uuuu/M/d|yy.MM.dd|dd MMM yyyy|EEE, d MMM yyyy|EEEE MM-dd-yyyy|yyyy-DDD|yyyyDDD|YYYY-ww-e|G y M d|g|" +
		"yyyy[-]MM[-]dd|yyyy MM ppd|yyyy-MM-dd QQQ|yyMMdd"
	clocks = "HH:mm|HH:mm:ss|HHmmss|HHmmssSSS|H:m:s.S|HH:mm:ss.SSSSSS|hh:mm a|h a|K:mm:ss a|kk:mm|HH|HH:mm[:ss[.SSS]]|A|N|HH:mm:ss n|h:mm B"
	offset = "||| X|XX|XXX| xxx| XXXXX|Z| ZZZZ| O| VV|XXX'['VV']'"
)

func (g generator) times() []question {
	millis := 150e9 + g.Int64N(2e12)
	if g.IntN(4) == 0 { // near the changes of clocks in 2021
		millis = []int64{1615712400e3, 1616893200e3, 1635642000e3, 1636275600e3}[g.IntN(4)] + (g.Int64N(9)-4)*1800e3
	}
	at, day := strconv.FormatInt(millis, 10), g.Int64N(8e6)-4e6
	loose := func() (pattern string) {
		for range 1 + g.IntN(4) {
			pattern += g.pick(anyParts) + g.pick(" |-|:")
		}
		return pattern
	}
	written := func(pattern string, t time.Time) string {
		text, _ := javatime.MustCompile(pattern).Append(nil, t, javatime.HasAll)
		return g.damage(string(text))
	}
	zone, _ := javatime.Zone(g.pick("UTC|+05:30|-08:00|Europe/Paris|America/Los_Angeles"))
	t, date := time.UnixMilli(millis).In(zone), g.pick(dates)
	pattern, named := date+g.pick(" |'T'")+g.pick(clocks)+g.pick(offset), "yyyy-MM-dd HH:mm "+g.pick("z|zzzz")
	namedText, _ := javatime.MustCompile(named).Append(nil, t, javatime.HasAll)
	return []question{
		ask("format", at, loose(), g.pick(zones)),
		ask("format", at, g.pick("z|zzzz"), g.pick("UTC|GMT|+02:00|Europe/Paris|America/Los_Angeles|Asia/Tokyo|Europe/London|America/Chicago")),
		ask("format date", strconv.FormatInt(day, 10), loose()),
		ask("parse", written(pattern, t), pattern, g.pick(zones)),
		ask("parse", string(namedText), named, "UTC"),
		ask("parse date", written(date, time.Unix(day/20*86400, 0).UTC()), date),
		ask("iso date", fmt.Sprintf("%04d-%02d-%02d", g.IntN(3000), g.IntN(14), g.IntN(33))),
		ask("iso time", strings.TrimSpace(written(g.pick("HH:mm|HH:mm:ss|HH:mm:ss.S|HH:mm:ss.SSSSSS|H:mm"), t))),
	}
}

func (g generator) texts() []question {
	const letters = "a|b|B| |\t|é|ß|ΟΣ |İ|ǆ|ﬁ|😀|𐐨|\uff5e|1|~|*|&"
	const regexes = `a|b|a*|b+|.|\s|\b|(a)|(b)?|$|^|[ab]|(?=b)|a??`
	plain := func() string { return g.repeat(6, "a|b|c| |é|\n") }
	uri := g.pick("http://|http://|x+y://|//|/||mailto:|1a:|:") + g.pick("||me@|me:pw@|a@b@") +
		g.pick("example.com|a_b.org|10.0.0.1|10.0.0.256|1.2.3|[::1]|[x]|a-.b|host.|9x|é.fr|") + g.pick("||:80|:|:8x|:99999999999") +
		g.repeat(5, "/|/p|%20|%c3%a9|%e9|?|?q=1|&|#|+|é|;") + g.pick("|||||||| |%|%2g|[|{|\u00a0")
	return []question{
		ask("uri", uri),
		ask("form encode", g.repeat(6, letters)),
		ask("form decode", g.repeat(5, "a|+|%20|%c3|%a9|%e2%82|%f0%9f%98%80|%g|%zz|é")),
		ask("base64", g.repeat(7, "QQ|A|z9|+/|abcd|-")+g.pick("||=|==|\n")),
		ask("find all", plain(), g.repeat(3, regexes)),
		ask("replace all", plain(), g.repeat(3, regexes), g.pick(`|-|<$0>|$1|\$|$`)),
		ask("split", plain(), g.repeat(2, `a*|b?|\s*|(c)?`)),
		ask("replace", plain(), g.repeat(2, "a|b"), g.pick("|x|ab")),
		ask("case", g.repeat(6, letters)),
		ask("compare", g.repeat(2, letters), g.repeat(2, letters)),
		ask("substring", g.repeat(6, letters), strconv.Itoa(g.IntN(7))),
		ask("map order", g.repeat(30, "a |bb |c |Aa |BB |k|1 |2 |3|é ")),
	}
}

func (g generator) numbers() []question {
	decimal := func(places int) string {
		if g.IntN(8) == 0 {
			return g.pick("0|-922337203685477.58|922337203685477.58|92233720368547758.07|-92233720368547758.08|2|-0.5|1.25|0.05")
		}
		digits := "0|1|2|3|4|5|5|6|7|8|9|9"
		return g.pick("|-") + "0" + g.repeat(22, digits) + "." + g.repeat(places, digits)
	}
	double := strconv.FormatFloat(math.Round(g.NormFloat64()*1e4)/8*math.Pow10(g.IntN(26)-8), 'g', -1, 64)
	return []question{
		ask("double", g.repeat(4, "1|25|.|-|+|e|E3|d|f| |_|0x1p2|NaN|Infinity|inf|e999")),
		ask("double casts", double, strconv.Itoa(g.IntN(12)-5)),
		ask("double to decimal", double),
		ask("decimals", decimal(4), decimal(2)),
		ask("quotient", decimal(4), g.pick("0|2|-0.25|3|1024|6.25|7")),
	}
}

func (g generator) math() (questions []question) {
	number := func() string {
		if g.IntN(10) == 0 {
			return g.pick("0|-0|1|-1|2|3|10|0.5|1e300|-1e-300|710|-745|4.9e-324|1e14|3.141592653589793|1.0000000001")
		}
		return strconv.FormatFloat(g.NormFloat64()*math.Pow10(g.IntN(3)-1), 'g', 1+g.IntN(17), 64)
	}
	for _, name := range mathFunctions {
		questions = append(questions, ask(name, number(), number()))
	}
	return questions
}
