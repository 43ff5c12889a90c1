import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.HashSet;
import java.util.Set;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

// Fails to open files under /missing, from many kinds of stack. Each exception has Java's own account of the stack
// at the system call. The program prints each different one, in the form that traces.lua uses.
public class Traces {
    static final Set<String> seen = new HashSet<>();

    public static void open(String name) {
        try {
            new FileInputStream("/missing/" + name).close();
        } catch (IOException e) {
            StringBuilder text = new StringBuilder("/missing/").append(name);
            for (StackTraceElement frame : e.getStackTrace()) {
                text.append(' ').append(frame.getClassName()).append('.').append(frame.getMethodName());
                text.append('@').append(frame.getFileName()).append(':').append(Math.max(frame.getLineNumber(), 0));
            }
            if (seen.add(text.toString())) System.out.println("java " + text);
        }
    }

    static void inner(String name) { open(name); }

    static synchronized void locked(String name) { inner(name); }

    // Some of these arguments go on the stack.
    static long wide(long a, long b, long c, long d, long e, long f, long g, long h, int depth) {
        if (depth == 0) open("wide");
        return depth == 0 ? a + h : wide(b, c, d, e, f, g, h, a, depth - 1) + 1;
    }

    public static void reflected() { inner("reflection"); }

    static class Shape {
        int sides() { return 0; }
    }

    static class Circle extends Shape {
        @Override int sides() { return 1; }
    }

    // The callers were compiled for a Shape that has no subclass, so this deoptimises them while they are on the stack.
    static void loadSubclass() {
        new Circle();
        open("deoptimised");
    }

    static int sides;

    static void visitor(Shape shape, Runnable then) {
        sides += shape.sides();
        then.run();
    }

    static void deoptimise() {
        Shape shape = new Shape();
        // With three kinds of Runnable, the compiler makes a real call, and does not assume which it is.
        Runnable[] idle = {() -> {}, () -> {}, () -> {}};
        for (int i = 0; i < 30_000; i++) visitor(shape, idle[i % 3]);
        visitor(shape, Traces::loadSubclass);
    }

    public static class Unloaded000 implements Runnable {
        void step() { Traces.open(getClass().getName()); }

        public void run() { for (int i = 0; i < 600; i++) step(); }
    }

    // Loads classes that differ only in their names, and unloads each, so that the next takes over its memory and
    // that of its compiled code.
    static void unload() throws Exception {
        Path file = Paths.get(Traces.class.getResource("Traces$Unloaded000.class").toURI());
        String model = new String(Files.readAllBytes(file), StandardCharsets.ISO_8859_1);
        for (int i = 100; i < 105; i++) {
            byte[] code = model.replace("Unloaded000", "Unloaded" + i).getBytes(StandardCharsets.ISO_8859_1);
            ((Runnable) new ClassLoader() {
                Class<?> define() { return defineClass(null, code, 0, code.length); }
            }.define().getConstructor().newInstance()).run();
            awaitTracer();
            System.gc();
        }
    }

    static void round(Method reflected) throws Exception {
        locked("plain");
        wide(1, 2, 3, 4, 5, 6, 7, 8, 3);
        IntConsumer lambda = i -> inner("lambda");
        IntStream.range(0, 1).forEach(lambda);
        reflected.invoke(null);
    }

    static int waits;

    // gtr needs a moment to notice a new JVM, or to copy new code. The script makes this file when it gets this far.
    static void awaitTracer() throws Exception {
        String name = String.valueOf(++waits);
        for (File ready = new File(name.concat(".ready")); !ready.exists(); Thread.sleep(5)) new File(name).delete();
    }

    public static void main(String[] args) throws Exception {
        awaitTracer();
        Method reflected = Traces.class.getMethod("reflected");
        for (int i = 0; i < 3000; i++) round(reflected);
        Thread thread = new Thread(() -> inner("thread"));
        thread.start();
        thread.join();
        unload();
        deoptimise();
        awaitTracer();
        open("last");
        Runtime.getRuntime().halt(0);
    }
}
