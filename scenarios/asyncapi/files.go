package asyncapi

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"example.com/contract-test/scenarios/asyncapi/tree"
	"example.com/contract-test/scenarios/contract"
)

const (
	maxFileSize  = 16 << 20
	maxTotalSize = 64 << 20
	maxFiles     = 10_000
	fetchTimeout = 15 * time.Second
)

// files holds what has been read, by absolute path or URL.
type files struct {
	opened    map[string]opened
	origins   map[*tree.File]*origin
	totalSize int
	budget    tree.Budget
}

type opened struct {
	*origin
	// unreadable is why there were no bytes, and problems is why they were of no use.
	unreadable error
	problems   []tree.Problem
}

// origin is where a file came from, which is where its references start.
type origin struct {
	root    *tree.Node
	path    string
	url     *url.URL
	overlay bool
	// named is true if the user chose the path. A file that is referred to has the project of the referring one.
	named   bool
	project project
	// ids holds the schemas that have an $id, once a reference has needed them.
	ids map[string]*tree.Node
}

// openNamed opens a file that the user named, which must hold a mapping.
func (l *loader) openNamed(path, what string) *tree.Node {
	file := l.open(origin{path: path, named: true, project: projectAround(filepath.Dir(path))})
	l.reportProblems(file.problems)
	switch {
	case file.unreadable != nil:
		l.report(Error, contract.Position{File: path}, "cannot read the file: "+file.unreadable.Error(), remedyFor(file.unreadable, "give the path of "+what))
	case file.root.Is(tree.Map):
		return file.root
	case file.root != nil:
		l.fail(file.root, fmt.Sprintf("the file is %s, and %s is a mapping", file.root.Kind, what), "give the path of "+what)
	}
	return nil
}

func (l *loader) reportProblems(problems []tree.Problem) {
	for _, problem := range problems {
		l.report(Error, problem.Position, problem.Message, problem.Remedy)
	}
}

func (l *loader) open(from origin) opened {
	key, err := l.locate(from)
	if err != nil {
		return opened{origin: &from, unreadable: withoutName(err)}
	}
	file, known := l.opened[key]
	if known {
		return file
	}
	file.origin = &from
	var data []byte
	if data, file.unreadable = l.read(&from); file.unreadable == nil {
		if from.root, file.problems = l.budget.Parse(from.name(), data); from.root != nil {
			l.origins[from.root.File] = &from
		}
	}
	l.opened[key] = file
	return file
}

// locate gives the key of a file that may be read. Of a named one, only a link can lead astray.
func (l *loader) locate(from origin) (string, error) {
	if from.url != nil {
		return from.url.String(), nil
	}
	if info, err := os.Lstat(from.path); err != nil || !from.named || info.Mode()&fs.ModeSymlink != 0 {
		if err := l.admit(from.project, from.path); err != nil {
			return "", err
		}
	}
	return filepath.Abs(from.path)
}

// name leaves out the parts of a URL that may be secret.
func (o *origin) name() string {
	if o.url == nil {
		return o.path
	}
	return o.url.Scheme + "://" + o.url.Host + o.url.Path
}

func (l *loader) read(from *origin) (data []byte, err error) {
	switch {
	case l.ctx.Err() != nil:
		return nil, l.ctx.Err()
	case len(l.opened) >= maxFiles || l.totalSize > maxTotalSize:
		return nil, fmt.Errorf("a contract may span at most %d files and %d MiB", maxFiles, maxTotalSize>>20)
	case from.url != nil:
		data, err = l.fetch(from)
	default:
		data, err = readRegularFile(from.path)
	}
	l.totalSize += len(data)
	return data, withoutName(err)
}

// withoutName drops the wrappers that repeat a path or a URL, which may hold credentials.
func withoutName(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return urlError.Err
	}
	return err
}

func tooLarge() error { return fmt.Errorf("it is larger than the limit of %d MiB", maxFileSize>>20) }

// readRegularFile looks before it opens, since opening a FIFO blocks.
func readRegularFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is a folder, a pipe or a device")
	case info.Size() > maxFileSize:
		return nil, tooLarge()
	case info.Size() == 0:
		// Kernel files claim to be empty, and some never end.
		return nil, nil
	}
	return os.ReadFile(path)
}

func (l *loader) fetch(from *origin) ([]byte, error) {
	request, err := http.NewRequestWithContext(l.ctx, http.MethodGet, from.url.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: fetchTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %d", response.StatusCode)
	}
	from.url = response.Request.URL
	data, err := io.ReadAll(io.LimitReader(response.Body, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, tooLarge()
	}
	return data, err
}

// ReadUpTo reads a file that is no part of a document, and refuses one that is larger than the limit.
func ReadUpTo(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(text)) > limit {
		return nil, fmt.Errorf("%s is larger than %d KiB", path, limit>>10)
	}
	return text, err
}
