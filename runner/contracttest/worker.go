package contracttest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/contract-test/runner/clock/virtual"
	"example.com/contract-test/runner/history"
	"example.com/contract-test/runner/internal/hooks"
	"example.com/contract-test/scenarios"
)

// The runner and the embedded broker must share the service's clock, and a process cannot be put on it once it runs.
// So the program starts itself again as a worker, which takes orders on standard input and answers on standard output.
const workerVariable = "CONTRACT_TEST_WORKER"

// GCPercent suits a process that only makes a run. It mostly waits, so collecting more often costs it little, and a large one needs far less memory.
const GCPercent = 40

func init() {
	if _, on := virtual.Find(); on && os.Getenv(workerVariable) != "" {
		_ = os.Unsetenv(workerVariable)
		work(os.Stdin, os.Stdout)
		os.Exit(0)
	}
}

// order is the first thing that a worker reads.
type order struct {
	job
	Options Options
	// Plan is a digest, by which the worker knows that it has read the same document.
	Plan [sha256.Size]byte
}

// reply is each later one: an interrupt, or else what came of a call for hooks.
type reply struct {
	Interrupt bool
	Failures  []history.HookFailure
}

// lines gives a function that writes values as lines of JSON, from any goroutine. A reader that is gone is noticed elsewhere.
func lines(out io.Writer) func(any) {
	var writing sync.Mutex
	return func(value any) {
		writing.Lock()
		defer writing.Unlock()
		_ = json.NewEncoder(out).Encode(value)
	}
}

// news is one thing that a worker writes.
type news struct {
	Status *Status `json:"progress,omitempty"`
	// Hooks has the caller run them. On the clock they could not use sudo, nor leave a server running.
	Hooks *hooks.Call `json:",omitempty"`
	Done  *done       `json:",omitempty"`
	// Problem is why the job was not done, or the text of the Discovery's Err.
	Problem string `json:",omitempty"`
}

func digest(plan *scenarios.Plan) [sha256.Size]byte {
	text, _ := json.Marshal(plan)
	return sha256.Sum256(text)
}

// doInWorker gives an error if the job could not be done on the virtual clock.
func (s *Suite) doInWorker(ctx context.Context, j job, at pace) (d done, err error) {
	options := s.options
	options.Seed = &s.Plan.Seed
	var complaints bytes.Buffer
	worker := &exec.Cmd{Args: os.Args, Env: append(os.Environ(), workerVariable+"=1"), Stderr: &complaints}
	orders, err := worker.StdinPipe()
	if err != nil {
		return d, err
	}
	answers, written := io.Pipe()
	worker.Stdout = written
	go func() {
		err := virtual.RunSelf(worker, virtual.Settings{MostGain: options.TimeWarp, ExactFor: time.Duration(at), AwaitsClient: true})
		_, _ = orders.Close(), written.CloseWithError(err)
	}()
	tell := lines(orders)
	tell(order{j, options, digest(s.Plan)})
	defer context.AfterFunc(ctx, func() { tell(reply{Interrupt: true}) })()
	var last news
	for hear := bufio.NewReader(answers); err == nil; {
		var line []byte
		var n news
		line, err = hear.ReadBytes('\n')
		// Other lines are those of packages that print as they are initialised.
		switch _ = json.Unmarshal(line, &n); {
		case n.Hooks != nil:
			tell(reply{Failures: hooks.Run(ctx, s.Plan, *n.Hooks, s.masker(nil).Text)})
		case n.Status != nil && options.Progress != nil:
			options.Progress(*n.Status)
		case n.Done != nil || n.Problem != "":
			last = n
		}
	}
	if last.Done == nil {
		complaint, _, _ := strings.Cut(complaints.String(), "\n")
		return d, errors.New(s.masker(nil).Text(cmp.Or(last.Problem, complaint, err.Error())))
	}
	if last.Problem != "" {
		last.Done.Discovery.Err = errors.New(last.Problem)
	}
	return *last.Done, nil
}

func work(in io.Reader, out io.Writer) {
	say := lines(out)
	// This ends any line that was begun before.
	say(nil)
	var o order
	hear := json.NewDecoder(in)
	if hear.Decode(&o) != nil {
		return
	}
	ctx, interrupt := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	failures := make(chan []history.HookFailure)
	go func() {
		defer interrupt()
		defer close(failures)
		for next := (reply{}); hear.Decode(&next) == nil; next = (reply{}) {
			if next.Interrupt {
				interrupt()
			} else {
				failures <- next.Failures
			}
		}
	}()
	o.Options.Progress = func(status Status) { say(news{Status: &status}) }
	s, err := o.load(ctx, o.Options)
	if err != nil || digest(s.Plan) != o.Plan {
		say(news{Problem: "the document read differently the second time"})
		return
	}
	s.hooks = func(_ context.Context, call hooks.Call) []history.HookFailure {
		say(news{Hooks: &call})
		return <-failures
	}
	debug.SetGCPercent(GCPercent)
	n := news{Done: new(s.doHere(ctx, o.job, exact))}
	if o.Discover && n.Done.Discovery.Err != nil {
		n.Problem = n.Done.Discovery.Err.Error()
	}
	say(n)
}

// load reads the document for a job.
func (j job) load(ctx context.Context, options Options) (*Suite, error) {
	if options.inputsToCome = j.EveryTopic; j.Discover {
		return new(Discovery).load(ctx, options, j.Watch)
	}
	return Load(ctx, options)
}
