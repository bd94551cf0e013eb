package connectors

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-cdc/millrace/internal/cli/output"
	"github.com/millrace-cdc/millrace/internal/restclient"
	"github.com/millrace-cdc/millrace/internal/routine"
)

// importingKey is in a connector's config here while its import is unfinished, with the state that it had there.
// It tells such a connector from one that has run here and was stopped, whose offsets must not be put back.
const importingKey = "millrace.importing"

// move is the import of one connector. Whichever step fails, the connector runs on one side at most:
//
//	check → create here, stopped → stop there → copy the offsets → start here
type move struct {
	from, here *client
	name       string
	settle     time.Duration
	log        io.Writer

	config map[string]string
	sink   bool
	// state is the one that the connector had there, and is to have here.
	state string
	// begun says that an earlier import has created the connector here.
	begun bool
}

func (c *common) importCommand() *cobra.Command {
	var from string
	var login restclient.Login
	var dryRun bool
	m := &move{}
	cmd := &cobra.Command{
		Use: "import --from URL NAME", Short: "Move a connector here from a running Java cluster, with its offsets",
		Long: `Move a connector from a running Java cluster (Kafka 3.5 or later) to the Millrace worker at --url.

It checks that the connector can run here, stops it there, and starts it here from its config and offsets.
A sink keeps its consumer group. The connector stays there, stopped, for the way back. If the import
fails half-way, run it again: the connector never runs on both sides.`,
		Example: "  millrace connectors import --from http://connect:8083 orders --dry-run\n  millrace connectors import --from http://connect:8083 orders",
		RunE: c.run(func(cmd *cobra.Command, here *client, names []string) error {
			if from == "" {
				return errors.New("name the Java cluster, as in: --from http://connect:8083")
			}
			server, err := login.Open(from)
			if err != nil {
				return fmt.Errorf("--from: %w", err)
			}
			defer server.Close()
			m.from, m.here, m.name, m.log = &client{server, c.patience}, here, names[0], cmd.OutOrStdout()
			if c.json {
				m.log = cmd.ErrOrStderr()
			}
			result, err := m.run(cmd.Context(), dryRun)
			if err == nil && c.json {
				err = output.JSON(cmd.OutOrStdout(), result)
			}
			if err == nil && result.Result == resultFailed {
				return output.Unwell
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&from, "from", "", "the `URL` of a worker of the Java cluster")
	login.AddFlags(flags, "from-", "MILLRACE_FROM_PASSWORD")
	flags.BoolVar(&dryRun, "dry-run", false, "only check that the connector can be moved")
	flags.DurationVar(&m.settle, "settle", 6*time.Second, "how long its offsets there must stand still; keep it above Java's task.shutdown.graceful.timeout.ms")
	c.named(cmd, 1, 1).ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}

func (m *move) say(format string, args ...any) { fmt.Fprintf(m.log, format+"\n", args...) }

func (m *move) run(ctx context.Context, dryRun bool) (outcome, error) {
	result := outcome{Name: m.name, Result: "already imported"}
	done, err := m.look(ctx)
	if err == nil && !done {
		err = m.check(ctx)
	}
	switch {
	case err != nil:
		return result, fmt.Errorf("%w\nNothing was changed", err)
	case done:
		return result, nil
	case dryRun:
		m.say("%s can be imported. Nothing was changed.", output.Word(m.name))
		result.Result = "can be imported"
		return result, nil
	}
	if err := m.prepare(ctx); err != nil {
		return result, fmt.Errorf("creating it here: %w\nNothing was changed there", err)
	}
	if err := m.handOver(ctx); err != nil {
		return result, fmt.Errorf("%w\n%s has not run here, and may be stopped there. Run this command again to go on, or give up with:\n  %s\n  %s",
			err, output.Word(m.name), m.command("delete", m.here), m.command("resume", m.from))
	}
	s, err := m.start(ctx)
	defer m.sayWayBack()
	if err != nil {
		return result, fmt.Errorf("starting it here: %w\nRun this command again to see where it stands", err)
	}
	if st, has := s.failure(); has {
		m.say("It has failed here: %s", output.Plain(st.reason()))
		return outcome{m.name, resultFailed, st.reason()}, nil
	}
	m.say("%s is imported, and %s here.", output.Word(m.name), strings.ToLower(m.state))
	result.Result = "imported"
	return result, nil
}

// look finds out how far an earlier import has got.
func (m *move) look(ctx context.Context) (done bool, err error) {
	there, err := m.from.status(ctx, m.name)
	if err != nil {
		return false, m.from.suggest(ctx, m.name, err)
	}
	if m.config, err = m.from.config(ctx, m.name); err != nil {
		return false, err
	}
	if m.sink, m.state = there.Type == "sink", running; there.Connector.State == paused || there.Connector.State == stopped {
		m.state = there.Connector.State
	}
	existing, err := m.here.config(ctx, m.name)
	if err != nil || existing == nil {
		return false, err
	}
	here, err := m.here.status(ctx, m.name)
	name, earlier := output.Word(m.name), existing[importingKey]
	switch m.begun = earlier != ""; {
	case err != nil:
		return false, err
	case m.config[importingKey] != "":
		return false, fmt.Errorf("%s is being imported into the cluster at --from: check which URL is which", name)
	case m.begun && here.Connector.State != stopped:
		return false, fmt.Errorf("%s was started here before its import was finished: stop it, and run this again to give it the offsets from there", name)
	case m.begun && m.state == stopped && (earlier == running || earlier == paused):
		m.state = earlier
	case m.begun:
	case m.state != stopped:
		return false, fmt.Errorf("%s exists here already, and is not stopped there. If these are two clusters, and the one there is to count, first run: %s", name, m.command("delete", m.here))
	case here.Connector.State == stopped:
		m.say("%s is here already, and stopped on both sides. To run it: %s", name, m.command("resume", m.here))
		return true, nil
	default:
		m.say("%s is here already (%s), and stopped there.", name, summary(here))
		return true, nil
	}
	return false, nil
}

// prepare creates the connector here, stopped. So a config that this worker refuses costs no pause there.
func (m *move) prepare(ctx context.Context) error {
	marked := maps.Clone(m.config)
	if marked[importingKey] = m.state; m.begun {
		m.say("Going on with an unfinished import.")
		return m.here.call(ctx, http.MethodPut, pathOf(m.name, "config"), marked, nil)
	}
	return m.here.create(ctx, marked, stopped)
}

func (m *move) handOver(ctx context.Context) error {
	m.say("Stopping it at %s.", m.from.URL())
	if _, err := m.from.moveTo(ctx, m.name, stopped); err != nil {
		return fmt.Errorf("stopping it there: %w", err)
	}
	final, err := m.finalOffsets(ctx)
	if err != nil {
		return fmt.Errorf("reading its offsets there: %w", err)
	}
	if err := m.copyOffsets(ctx, final); err != nil {
		return fmt.Errorf("storing its offsets here: %w", err)
	}
	if s, err := m.from.status(ctx, m.name); err != nil {
		return err
	} else if !s.is(stopped) {
		return errors.New("something has started it there again, such as an operator that keeps it running: tell that to leave it stopped")
	}
	return nil
}

// finalOffsets waits until the offsets stand still. A Java cluster can drop a task's status
// while another worker is still stopping that task, which then stores its last offsets.
func (m *move) finalOffsets(ctx context.Context) (last positions, err error) {
	began := time.Now()
	for moved := began; ; {
		asked := time.Now()
		now, err := m.from.offsets(ctx, m.name)
		switch {
		case err != nil:
			return now, err
		case !now.equal(last) && asked.Sub(began) > m.from.patience:
			return now, errors.New("they go on moving, so something else runs under its name")
		case !now.equal(last):
			last, moved = now, time.Now()
		case asked.Sub(moved) >= m.settle:
			return now, nil
		}
		if err := routine.Pause(ctx, pollEvery); err != nil {
			return now, err
		}
	}
}

// copyOffsets never resets, since the two sides may share a consumer group or an offset topic.
func (m *move) copyOffsets(ctx context.Context, final positions) error {
	before, err := m.here.offsets(ctx, m.name)
	if err != nil {
		return err
	}
	if before.equal(final) {
		if len(final.Offsets) == 0 {
			m.say("It has no offsets, so it starts from the beginning, as it would there.")
		} else {
			m.say("Its offsets are here already, for %s.", output.Count(len(final.Offsets), "partition"))
		}
		return nil
	}
	// Offsets outlive a deleted connector, so there may be old ones here.
	var changes positions
	wanted := final.byPartition()
	for _, p := range before.Offsets {
		if _, kept := wanted[identity(p.Partition)]; !kept {
			changes.Offsets = append(changes.Offsets, position{Partition: p.Partition})
		}
	}
	changes.Offsets = append(changes.Offsets, final.Offsets...)
	if err := m.here.call(ctx, http.MethodPatch, pathOf(m.name, "offsets"), changes, nil); err != nil {
		return err
	}
	after, err := m.here.offsets(ctx, m.name)
	if err != nil {
		return err
	}
	// A partition may come back with a password masked, so only the offsets are compared.
	if !slices.Equal(slices.Sorted(maps.Values(after.byPartition())), slices.Sorted(maps.Values(wanted))) {
		return errors.New("they do not read back as they were sent")
	}
	m.say("Copied its offsets, for %s.", output.Count(len(final.Offsets), "partition"))
	return nil
}

func (m *move) start(ctx context.Context) (status, error) {
	if err := m.here.call(ctx, http.MethodPut, pathOf(m.name, "config"), m.config, nil); err != nil {
		return status{}, err
	}
	return m.here.moveTo(ctx, m.name, m.state)
}

func (m *move) command(verb string, on *client) string {
	return fmt.Sprintf("millrace connectors %s %s --url %s", verb, output.Word(m.name), output.Word(on.URL()))
}

func (m *move) sayWayBack() {
	m.say("\nIt stays at %s, stopped: do not resume it there while it runs here. To go back:\n  %s", m.from.URL(), m.command("stop", m.here))
	m.say("  %s --json | %s --set -\n  %s", m.command("offsets", m.here), m.command("offsets", m.from), m.command("resume", m.from))
}
