package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/millrace-cdc/millrace/internal/debezium"
	"github.com/millrace-cdc/millrace/plugin"
)

const identitiesKey = "replica.identity.autoset.values"

// identityRule gives tables a REPLICA IDENTITY.
type identityRule struct {
	tables debezium.Filter
	// identity is in the words of ALTER TABLE.
	identity string
}

func declareIdentities(o *plugin.Options) (rules []identityRule) {
	for _, item := range o.List(identitiesKey, "", "The REPLICA IDENTITY to give captured tables, as in shop.events:FULL,shop.lines:INDEX lines_key. Tables are patterns.") {
		colon := max(strings.LastIndexByte(item, ':'), 0)
		words := strings.Fields(item[min(colon+1, len(item)):])
		rule := identityRule{tables: debezium.ParseList(o, identitiesKey, item[:colon], false), identity: strings.ToUpper(strings.Join(words, " "))}
		switch {
		case colon > 0 && len(words) == 2 && strings.EqualFold(words[0], "INDEX"):
			rule.identity = "USING INDEX " + quoteName(words[1])
		case colon == 0 || rule.identity != "DEFAULT" && rule.identity != "FULL" && rule.identity != "NOTHING":
			o.Fault(identitiesKey, "%q is not TABLE:IDENTITY, with DEFAULT, FULL, NOTHING or INDEX and its name", item)
		}
		rules = append(rules, rule)
	}
	return rules
}

// planIdentities returns the statements that the rules call for, and changes the findings as they would.
func (s *source) planIdentities(f *findings) (statements []string, faults plugin.Faults) {
	for _, captured := range f.captured {
		for _, rule := range s.identities {
			applies, err := rule.tables.Allows(captured.String())
			if err != nil {
				faults.Add(identitiesKey, "%v", err)
			}
			if !applies {
				continue
			}
			for _, t := range captured.leaves() {
				statement := fmt.Sprintf("ALTER TABLE %s REPLICA IDENTITY %s", quoteTable(t.TableID), rule.identity)
				switch identified := rule.identity != "NOTHING" && (rule.identity != "DEFAULT" || t.hasKey); {
				case t.identity == rule.identity:
				case !identified:
					faults.Add(identitiesKey, "would make PostgreSQL refuse every UPDATE and DELETE of %s: use FULL", t)
				case !t.owned:
					faults.Add(identitiesKey, "needs the owner of %s: have that role run %s;", t, statement)
				default:
					statements, t.identity, t.identified = append(statements, statement), rule.identity, true
				}
			}
			break
		}
	}
	return statements, faults
}

func (r *run) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		r.log.Info("Running " + abridge(statement))
		switch err := r.catalog.exec(ctx, statement); {
		case stateOf(err) == duplicateObject, stateOf(err) == duplicateRow:
			return plugin.Outage(fmt.Errorf("another connector has just changed publication %s: %w", r.publication, err))
		case err != nil:
			return outdated(fmt.Errorf("%s: %w", abridge(statement), err))
		}
	}
	return nil
}

func abridge(statement string) string {
	const longest = 500
	if len(statement) <= longest {
		return statement
	}
	return strings.ToValidUTF8(statement[:longest], "") + "…"
}
