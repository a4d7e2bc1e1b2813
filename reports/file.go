package reports

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile renders r into the file at path, and makes its folders. A reader sees the old file or
// the whole new one. Standard output, a device or a pipe is written in place.
func WriteFile(path string, r *Result, format func(io.Writer, *Result) error) error {
	err := store(path, func(w io.Writer) error { return format(w, r) })
	if err == nil {
		return nil
	}
	// The name of the temporary file would only confuse.
	if cause, found := errors.AsType[*fs.PathError](err); found {
		err = cause.Err
	}
	return fmt.Errorf("cannot write the report %s: %w", path, err)
}

func store(path string, render func(io.Writer) error) error {
	existing, err := os.Stat(path)
	if err != nil {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return replace(path, render, 0o666)
	}
	// /dev/stdout may lead to a regular file, which already holds the console's output.
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if open, err := stream.Stat(); err == nil && os.SameFile(open, existing) {
			return render(stream)
		}
	}
	if !existing.Mode().IsRegular() {
		return write(path, render, 0o666)
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	return replace(path, render, existing.Mode().Perm())
}

func replace(path string, render func(io.Writer) error, mode fs.FileMode) error {
	temporary := filepath.Join(filepath.Dir(path), ".contract-test-"+rand.Text())
	defer os.Remove(temporary)
	if err := write(temporary, render, mode); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func write(path string, render func(io.Writer) error, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(render(file), file.Close())
}
