// Conformance runs cases in the format of ksqlDB's query tests through the planner, the compiled queries,
// the formats and the embedded Schema Registry, and prints how many of each folder pass. Topics are kept in memory.
//
//	conformance [-failures] [-run REGEXP] DIRECTORY
//
// A case that expects an error passes only if the reason of ours is one that the expected message stands for.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func main() {
	list := flag.Bool("failures", false, "list the cases that fail, and why")
	only := flag.String("run", "", "run only the cases whose FOLDER/FILE/NUMBER matches this regular expression")
	flag.Parse()
	time.Local = time.UTC // as the cases were written
	if flag.NArg() != 1 {
		fmt.Fprintln(os.Stderr, "usage: conformance [-failures] [-run REGEXP] DIRECTORY")
		os.Exit(2)
	}
	if err := report(os.Stdout, flag.Arg(0), *only, *list); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func report(w io.Writer, dir, only string, list bool) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	ran := 0
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		total, failures, err := runFolder(context.Background(), filepath.Join(dir, entry.Name()), pattern)
		if err != nil {
			return err
		}
		if list && len(failures) > 0 {
			fmt.Fprintln(w, strings.Join(failures, "\n"))
		}
		if ran += total; total > 0 {
			fmt.Fprintf(w, "%s %d/%d\n", entry.Name(), total-len(failures), total)
		}
	}
	if ran == 0 {
		return fmt.Errorf("no folder of %s has a case to run", dir)
	}
	return nil
}

func runFolder(ctx context.Context, dir string, only *regexp.Regexp) (total int, failures []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return 0, nil, err
	}
	for _, entry := range entries {
		name, isJSON := strings.CutSuffix(entry.Name(), ".json")
		if !isJSON {
			continue
		}
		cases, err := readCases(filepath.Join(dir, entry.Name()))
		if err != nil {
			return 0, nil, err
		}
		for i, c := range cases {
			id := filepath.Base(dir) + "/" + cmp.Or(c.ID, name+"/"+strconv.Itoa(i))
			if !only.MatchString(id) {
				continue
			}
			total++
			if err := c.check(ctx); err != nil {
				failures = append(failures, fmt.Sprintf("FAIL %s (%s): %v", id, c.Name, err))
			}
		}
	}
	return total, failures, nil
}
