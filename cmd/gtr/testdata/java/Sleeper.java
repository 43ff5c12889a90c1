// Sleeps again and again, under a lambda and a method that is inlined. It prints a line once that is compiled.
public class Sleeper {
    static void nap(int milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException e) {}
    }

    static void rest(int milliseconds) { nap(milliseconds); }

    public static void main(String[] args) {
        java.util.function.IntConsumer task = milliseconds -> rest(milliseconds);
        for (int i = 0; i < 1000; i++) task.accept(0);
        System.out.println("warm");
        for (int i = 0; i < 6000; i++) task.accept(20);
    }
}
