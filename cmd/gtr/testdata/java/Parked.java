import java.io.FileInputStream;
import java.io.IOException;

// Opens files in a virtual thread, before and after it parks.
public class Parked {
    static void open(String name) {
        try {
            new FileInputStream("/missing/" + name).close();
        } catch (IOException expected) {}
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        open("before");
        Thread.yield();
        open("after");
    }

    public static void main(String[] args) throws Exception {
        Traces.awaitTracer();
        Runnable task = () -> descend(5);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }
}
